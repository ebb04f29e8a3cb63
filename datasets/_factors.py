"""Factors that an official data set and its look-alike share."""

from disbench import Factor

SPRITE_FACTORS = [
    Factor.named("shape", "square", "ellipse", "heart"),
    Factor("scale", "ordered", 6),
    Factor("orientation", "cyclic", 40),
    Factor("x", "ordered", 32),
    Factor("y", "ordered", 32),
]
ROOM_FACTORS = [
    Factor("floor_hue", "cyclic", 10),
    Factor("wall_hue", "cyclic", 10),
    Factor("object_hue", "cyclic", 10),
    Factor("scale", "ordered", 8),
    Factor.named("shape", "cube", "cylinder", "sphere", "capsule"),
    Factor("orientation", "ordered", 15),
]
