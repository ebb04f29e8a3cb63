from disbench.datasets._mpi3d import MPI3D, hosted


class MPI3DToy(MPI3D):
    """MPI3D's robot arm, simply rendered."""

    downloads = hosted("toy")
