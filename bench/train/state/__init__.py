"""All the state of a model, in tensors or in Python, saved and put back without pickle.

`capture` describes every object that can be reached from some roots. `restore` pours such a
description into objects that the method's own code has just built, so hooks and closures keep
working and no code is ever read from a file. Equal descriptions prove that nothing was lost.
"""
