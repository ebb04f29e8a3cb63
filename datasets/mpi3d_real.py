from disbench.datasets._mpi3d import MPI3D, hosted


class MPI3DReal(MPI3D):
    """MPI3D's robot arm, photographed."""

    downloads = hosted("real")
