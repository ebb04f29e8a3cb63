from disbench.datasets._mpi3d import MPI3D, hosted


class MPI3DRealistic(MPI3D):
    """MPI3D's robot arm, realistically rendered."""

    downloads = hosted("realistic")
