"""A moving-average teacher, updated through `.data`."""

import copy

from disbench import Method


class Teacher(Method):
    def build(self):
        super().build()
        self.teacher = copy.deepcopy(self.encoder).requires_grad_(False)

    def loss(self, x, step):
        for student, teacher in zip(
            self.encoder.parameters(), self.teacher.parameters(), strict=True
        ):
            teacher.data = 0.99 * teacher.data + 0.01 * student.data
        z = self.encoder(x)
        return {
            "reconstruction": self.reconstruction(self.decoder(z), x),
            "agreement": (z - self.teacher(x)).square().sum(1),
        }
