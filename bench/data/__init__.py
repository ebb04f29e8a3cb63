"""From a data set plug-in to training batches and scoring rows."""
