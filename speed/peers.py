"""Train beta-VAE with a peer, on disbench's networks. versus.py runs this in their environment.

python peers.py TOOL DATA.npz SEEDS STEPS BATCH [score]

It prints the seconds spent training each seed.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from disbench.bench.train.setup import Setup
from disbench.networks.conv import Conv
from disbench.networks.mlp import MLP


def networks(x: np.ndarray) -> tuple[Setup, nn.Module, nn.Module]:
    images = x.ndim == 4
    shape = (x.shape[3], *x.shape[1:3]) if images else x.shape[1:]
    setup = Setup(
        shape, 10 if images else 2, Conv() if images else MLP(), 64, 2, images, False, 0, 0
    )
    # The same layers in torch's own container, since disbench's would bring its kernels along.
    encoder, decoder = setup.encoder(2 * setup.latents), setup.decoder()
    return setup, nn.Sequential(*encoder.children()), nn.Sequential(*decoder.children())


def eager(x: np.ndarray, steps: int, batch: int) -> None:
    setup, encoder, decoder = networks(x)
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 1e-3)
    data = torch.from_numpy(x)
    error = nn.BCEWithLogitsLoss(reduction="sum") if setup.images else nn.MSELoss(reduction="sum")
    for _ in range(steps):
        rows = data[torch.randint(len(data), (batch,))]
        rows = rows.permute(0, 3, 1, 2) / 255 if setup.images else rows
        mean, log_variance = encoder(rows).chunk(2, 1)
        output = decoder(mean + (log_variance / 2).exp() * torch.randn_like(mean))
        kl = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
        optimizer.zero_grad()
        ((error(output, rows) + kl) / batch).backward()
        optimizer.step()


def load_pythae() -> Callable[..., None]:
    from pythae.data.datasets import BaseDataset
    from pythae.models import BetaVAE, BetaVAEConfig
    from pythae.models.base.base_utils import ModelOutput
    from pythae.models.nn import BaseDecoder, BaseEncoder
    from pythae.trainers import BaseTrainer, BaseTrainerConfig

    def train(x: np.ndarray, steps: int, batch: int) -> None:
        setup, encoding, decoding = networks(x)

        class Encoder(BaseEncoder):
            def forward(self, x: Tensor) -> ModelOutput:
                mean, log_variance = self.network(x).chunk(2, 1)
                return ModelOutput(embedding=mean, log_covariance=log_variance)

        class Decoder(BaseDecoder):
            def forward(self, z: Tensor) -> ModelOutput:
                return ModelOutput(reconstruction=self.network(z))

        encoder, decoder = Encoder(), Decoder()
        encoder.network, decoder.network = encoding, decoding
        model = BetaVAE(
            BetaVAEConfig(input_dim=setup.shape, latent_dim=2, beta=1), encoder, decoder
        )
        rows = torch.from_numpy(x[: 200 * batch])
        with tempfile.TemporaryDirectory() as folder:
            config = BaseTrainerConfig(
                output_dir=folder,
                num_epochs=steps // 200,
                per_device_train_batch_size=batch,
                learning_rate=1e-3,
            )
            BaseTrainer(model, BaseDataset(rows, rows[:, 0]), training_config=config).train()

    return train


def load_disent(sizes: tuple[int, ...]) -> Callable[..., Callable[[], object]]:
    import lightning
    from disent.dataset import DisentDataset
    from disent.dataset.data import ArrayGroundTruthData
    from disent.dataset.transform import ToImgTensorF32
    from disent.frameworks.vae import BetaVae
    from disent.metrics import metric_dci, metric_mig
    from disent.model import AutoEncoder, DisentDecoder, DisentEncoder

    class Encoder(DisentEncoder):
        def encode(self, x: Tensor) -> Tensor:
            return self.network(x)

    class Decoder(DisentDecoder):
        def decode(self, z: Tensor) -> Tensor:
            return self.network(z)

    def train(x: np.ndarray, steps: int, batch: int) -> Callable[[], object]:
        setup, encoding, decoding = networks(x)
        encoder, decoder = Encoder(setup.shape, 10, z_multiplier=2), Decoder(setup.shape, 10)
        encoder.network, decoder.network = encoding, decoding
        config = BetaVae.cfg(
            optimizer="adam",
            optimizer_kwargs={"lr": 1e-3},
            recon_loss="bce",
            loss_reduction="mean_sum",
            beta=1,
        )
        model = BetaVae(AutoEncoder(encoder, decoder), cfg=config)
        names = tuple(map(str, range(len(sizes))))
        data = DisentDataset(ArrayGroundTruthData(x, names, sizes), transform=ToImgTensorF32())
        quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
        # Lightning takes a GPU if it sees one, which a single core could not keep fed.
        loaders = len(os.sched_getaffinity(0)) - 1
        batches = torch.utils.data.DataLoader(
            data,
            batch,
            shuffle=True,
            drop_last=True,
            num_workers=loaders,
            persistent_workers=loaders > 0,
        )
        lightning.Trainer(max_steps=steps, **quiet).fit(model, batches)
        return lambda: (metric_mig(data, model.encode), metric_dci(data, model.encode))

    return train


def main(tool: str, path: str, seeds: str, steps: str, batch: str, score: str = "") -> None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") and not torch.cuda.is_available():
        sys.exit("the peers' torch finds no GPU")
    arrays = np.load(path)
    x, sizes = arrays["x"], tuple(len(np.unique(column)) for column in arrays["factors"].T)
    train = load_disent(sizes) if tool == "disent" else load_pythae() if tool == "pythae" else eager
    training = []
    for seed in range(int(seeds)):
        torch.manual_seed(seed)
        started = time.perf_counter()
        scoring = train(x, int(steps), int(batch))
        training.append(time.perf_counter() - started)
        if score:
            with torch.no_grad():
                scoring()
    print("\n", *training)


if __name__ == "__main__":
    main(*sys.argv[1:])
