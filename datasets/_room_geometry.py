"""Ray casting for `rooms`. The camera is 1 high, z is up, and the object is at x = y = 0."""

import math

import torch
from torch import Tensor

FLOOR, WALL, OBJECT, SKY = range(4)
LIFT = 0.07
LIGHT = (-0.9, -0.3, 6.2)


def surfaces(scale: Tensor, shape: int, degrees: Tensor) -> Tensor:
    """(B, 4, 64, 64): how brightly each pixel shows the floor, wall, object and sky."""
    eye, rays = _camera(degrees * (math.pi / 180))
    scale = scale[:, None, None]
    x, y, z = rays.unbind(-1)
    to_side = (torch.where(x > 0, 5.41, -5.27) - eye[..., 0]).abs() / x.abs()
    to_back = (5.43 - eye[..., 1]) / y
    to_wall = torch.minimum(to_side, to_back)
    to_floor = torch.where(z < 0, -1 / z, torch.inf)
    to_object, normal = _hit(shape, scale, eye, rays)

    ground = eye + rays * to_floor.clamp(max=100)[..., None]
    light = rays.new_tensor(LIGHT)
    shaded = _hit(shape, scale, ground, light - ground)[0].isfinite()
    floor = torch.where(shaded, 0.33, (1.0 - 0.11 * ground[..., 0]).clamp(0.55, 1))
    wall = torch.where(to_back < to_side, 0.95, 0.68)
    facing = -(normal * torch.nn.functional.normalize(rays, dim=-1)).sum(-1)
    body = (0.55 + 0.38 * facing + 0.45 * normal[..., 2].clamp(min=0)).clamp(max=1)

    region = torch.where(1 + z * to_wall > 2.94, SKY, WALL)
    region = torch.where(to_floor < to_wall, FLOOR, region)
    region = torch.where(to_object.isfinite(), OBJECT, region)
    layers = enumerate([floor, wall, body, torch.ones_like(wall)])
    return torch.stack([torch.where(region == n, layer, 0.0) for n, layer in layers], dim=1)


def _camera(angle: Tensor) -> tuple[Tensor, Tensor]:
    sin, cos = angle.sin()[:, None, None], angle.cos()[:, None, None]
    centres = torch.arange(64, device=angle.device) + 0.5
    right, up = (centres - 32) / 68.4, (32.7 - centres[:, None]) / 68.4
    eye = torch.stack([3.2 * sin, -3.2 * cos, torch.ones_like(sin)], dim=-1)
    rays = torch.broadcast_tensors(right * cos - sin, right * sin + cos, up)
    return eye, torch.stack(rays, dim=-1)


def _hit(shape: int, scale: Tensor, start: Tensor, ray: Tensor) -> tuple[Tensor, Tensor]:
    """How far along each ray the object is (inf for a miss), and its normal there."""

    def slab(axis: int, low: Tensor | float, high: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        first, second = ((end - start[..., axis]) / ray[..., axis] for end in (low, high))
        normal = -ray.sign() * torch.eye(3, device=ray.device)[axis]
        return torch.minimum(first, second), torch.maximum(first, second), normal

    def round_(radius: Tensor, height: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
        """A sphere centred at `height`, or without it an endless upright tube."""
        axes = ray.new_tensor([1, 1, height is not None])
        centre = 0 if height is None else height[..., None] * ray.new_tensor([0, 0, 1])
        offset, direction = (start - centre) * axes, ray * axes
        a, b = direction.square().sum(-1), (offset * direction).sum(-1)
        root = (b * b - a * (offset.square().sum(-1) - radius**2)).sqrt()
        near = (-b - root) / a
        return near, (root - b) / a, (offset + near[..., None] * direction) / radius[..., None]

    if shape == 0:
        half = 0.45 * scale
        solids = [[slab(0, -half, half), slab(1, -half, half), slab(2, LIFT, LIFT + 2 * half)]]
    elif shape == 1:
        solids = [[round_(0.47 * scale, None), slab(2, LIFT, LIFT + 0.95 * scale)]]
    elif shape == 2:
        solids = [[round_(0.54 * scale, LIFT + 0.54 * scale)]]
    else:
        radius = 0.42 * scale
        low, high = LIFT + radius, LIFT + 1.69 * scale - radius
        tube = [round_(radius, None), slab(2, low, high)]
        solids = [tube, [round_(radius, low)], [round_(radius, high)]]

    distance, normal = torch.full_like(ray[..., 0], torch.inf), torch.zeros_like(ray)
    for (near, far, face), *others in solids:
        for other_near, other_far, other_face in others:
            face = torch.where((other_near > near)[..., None], other_face, face)
            near, far = torch.maximum(near, other_near), torch.minimum(far, other_far)
        closer = (near > 0) & (near <= far) & (near < distance)
        distance = torch.where(closer, near, distance)
        normal = torch.where(closer[..., None], face, normal)
    return distance, normal
