"""Small pictures and arrays kept with a run, so that a report needs no code or data."""

import io

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...data.opened import OpenDataset
from ...scoring.decoder import Decoder
from ...scoring.metric import Sample

COLUMNS = 8
MOST_LATENTS = 12
POINTS = 500
GRID_POINTS = 33


def run_exhibits(data: OpenDataset, codes: Tensor, decoder: Decoder | None) -> dict[str, Tensor]:
    """`codes` are those of the scored rows. Latents are listed from the most active."""
    order = codes.std(0).argsort(descending=True, stable=True)[:MOST_LATENTS]
    values = data.values[data.scored_rows][:, data.varying]
    exhibits = {
        "latents": order,
        "spread": codes.std(0)[order],
        "codes": codes[:POINTS, order[:2]],
        "values": torch.tensor(values[:POINTS], dtype=torch.float32),
    }
    if data.varying:
        sample = Sample(codes.numpy(), values, [data.all_factors[c] for c in data.varying])
        shares = sample.information / sample.entropies.clip(min=1e-12)
        exhibits["information"] = torch.tensor(shares, dtype=torch.float32)[order]
    if decoder is None:
        return exhibits
    codes = decoder.codes
    low, high = codes.quantile(torch.tensor([0.01, 0.99]), dim=0)
    start = codes[0] if data.images else codes.median(0).values
    sweep = (
        low + (high - low) * torch.linspace(0, 1, COLUMNS if data.images else GRID_POINTS)[:, None]
    )
    own = torch.eye(codes.shape[1], dtype=torch.bool)[order]
    traversals = decoder(torch.where(own[:, None], sweep, start).flatten(0, 1))
    shown = COLUMNS if data.images else POINTS
    pairs = torch.cat([decoder.examples[:shown].flatten(1), decoder(codes[:shown])])
    if data.images:
        return exhibits | {
            "traversals_png": _png(traversals.unflatten(1, data.shape)),
            "reconstructions_png": _png(pairs.unflatten(1, data.shape)),
        }
    plane = _plane(data)
    exhibits["traversals"] = (traversals @ plane).unflatten(0, (len(order), -1))
    exhibits["reconstructions"] = (pairs @ plane).unflatten(0, (2, -1))
    if len(order) > 1:
        across = torch.where(own[1], sweep, start)
        grid = torch.where(own[0], sweep[:, None], across)
        exhibits["grid"] = (decoder(grid.flatten(0, 1)) @ plane).unflatten(0, grid.shape[:2])
    return exhibits


def contact_sheet(data: OpenDataset) -> dict[str, Tensor]:
    """One row per factor, along which the others change as little as the data allows."""
    rows = data.scored_rows[:POINTS]
    names = "\n".join(data.all_factors[column].name for column in data.varying)
    sheet = {"factor_names": torch.tensor(list(names.encode()), dtype=torch.uint8)}
    if not data.images:
        values = torch.tensor(data.values[rows][:, data.varying], dtype=torch.float32)
        return sheet | {"points": data.observe(rows) @ _plane(data), "values": values}
    values = data.values[data.rows][:, data.varying].astype(np.float32)
    values /= np.ptp(values, axis=0) if data.varying else 1
    distances = np.abs(values - values[np.searchsorted(data.rows, rows[0])])
    picks = []
    for column, own in zip(values.T, distances.T, strict=True):
        others, distinct = distances.sum(1) - own, np.unique(column)
        for index in np.linspace(0, len(distinct) - 1, COLUMNS).round().astype(int):
            matches = np.flatnonzero(column == distinct[index])
            picks.append(data.rows[matches[others[matches].argmin()]])
    pictures = torch.cat(list(data.examples(np.array(picks or rows[:COLUMNS]))))
    return sheet | {"sheet_png": _png(pictures)}


def _plane(data: OpenDataset) -> Tensor:
    """The (D, 2) projection on which vectors are drawn: as they are, or on principal components."""
    if data.shape[0] <= 2:
        return torch.eye(data.shape[0], 2)
    return torch.linalg.svd(data.observe(data.scored_rows[:POINTS]), full_matrices=False).Vh[:2].T


def _png(pictures: Tensor) -> Tensor:
    """Pictures in rows of COLUMNS, with a grey line between them."""
    pictures = pictures if pictures.shape[1] == 3 else pictures.mean(1, keepdim=True)
    framed = torch.nn.functional.pad(pictures.nan_to_num().clamp(0, 1), (0, 1, 0, 1), value=0.6)
    tiles = framed.unflatten(0, (-1, COLUMNS)).permute(0, 3, 1, 4, 2).flatten(2, 3).flatten(0, 1)
    file = io.BytesIO()
    Image.fromarray((tiles * 255).round().byte().squeeze(2).numpy()).save(file, "png")
    return torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)
