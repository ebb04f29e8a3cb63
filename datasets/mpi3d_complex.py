from disbench.datasets._mpi3d import FOUR_OBJECTS, MPI3D


class MPI3DComplex(MPI3D):
    """MPI3D's robot arm holding everyday objects. Its file must be fetched in a browser."""

    grids = [FOUR_OBJECTS]
