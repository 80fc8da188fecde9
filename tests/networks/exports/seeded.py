# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Networks with seeded weights, whose batch norms hold the statistics of real pictures."""

import timm
import torch
from torch import nn
from torchvision import transforms

import samples

CLASSES = 80
# A side of a box is predicted as a distribution over this many distances.
BINS = 16


def conv(inputs, outputs, kernel=1, stride=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
                         nn.BatchNorm2d(outputs, eps=1e-3), nn.SiLU())


class SplitBlock(nn.Module):
    """Half of the channels go through pairs of convolutions, and every stage is kept."""

    def __init__(self, inputs, outputs, depth=1, residual=False):
        super().__init__()
        self.width, self.residual = outputs // 2, residual
        self.first = conv(inputs, outputs)
        self.pairs = nn.ModuleList(
            nn.Sequential(conv(self.width, self.width, 3), conv(self.width, self.width, 3))
            for _ in range(depth))
        self.last = conv((2 + depth) * self.width, outputs)

    def forward(self, x):
        stages = list(self.first(x).split(self.width, 1))
        for pair in self.pairs:
            stages.append(stages[-1] + pair(stages[-1]) if self.residual else pair(stages[-1]))
        return self.last(torch.cat(stages, 1))


class PoolingPyramid(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.last = conv(width, width // 2), conv(2 * width, width)

    def forward(self, x):
        stages = [self.first(x)]
        for _ in range(3):
            stages.append(nn.functional.max_pool2d(stages[-1], 5, 1, 2))
        return self.last(torch.cat(stages, 1))


class Head(nn.Module):
    """Gives each cell's box, as centre and size in pixels, and then its score for each class."""

    def __init__(self, widths, strides, size):
        super().__init__()

        def branch(width, outputs, bias):
            last = nn.Conv2d(outputs, outputs, 1)
            nn.init.kaiming_normal_(last.weight)
            nn.init.constant_(last.bias, bias)
            return nn.Sequential(conv(width, outputs, 3), conv(outputs, outputs, 3), last)

        self.boxes = nn.ModuleList(branch(width, 4 * BINS, 1) for width in widths)
        self.classes = nn.ModuleList(branch(width, CLASSES, -3) for width in widths)
        grids = [torch.cartesian_prod(*[torch.arange(size // stride) + 0.5] * 2).flip(1)
                 for stride in strides]
        self.register_buffer("centres", torch.cat(grids).T[None])
        self.register_buffer("strides", torch.cat(
            [torch.full((1, len(grid)), float(stride)) for grid, stride in zip(grids, strides)], 1))
        self.register_buffer("distances", torch.arange(float(BINS)).view(1, BINS, 1, 1))

    def forward(self, levels):
        batch = levels[0].shape[0]
        cells = torch.cat([torch.cat([box(x), score(x)], 1).view(batch, 4 * BINS + CLASSES, -1)
                           for x, box, score in zip(levels, self.boxes, self.classes)], 2)
        sides, scores = cells.split([4 * BINS, CLASSES], 1)
        shares = sides.view(batch, 4, BINS, -1).transpose(2, 1).softmax(1)
        before, after = nn.functional.conv2d(shares, self.distances).view(batch, 4, -1).chunk(2, 1)
        low, high = self.centres - before, self.centres + after
        boxes = torch.cat([(low + high) / 2, high - low], 1) * self.strides
        return torch.cat([boxes, scores.sigmoid()], 1)


class Detector(nn.Module):
    """The shape of YOLOv8n."""

    def __init__(self, size):
        super().__init__()
        self.stage8 = nn.Sequential(conv(3, 16, 3, 2), conv(16, 32, 3, 2),
                                    SplitBlock(32, 32, 1, True), conv(32, 64, 3, 2),
                                    SplitBlock(64, 64, 2, True))
        self.stage16 = nn.Sequential(conv(64, 128, 3, 2), SplitBlock(128, 128, 2, True))
        self.stage32 = nn.Sequential(conv(128, 256, 3, 2), SplitBlock(256, 256, 1, True),
                                     PoolingPyramid(256))
        self.enlarge = nn.Upsample(scale_factor=2)
        self.up16, self.up8 = SplitBlock(384, 128), SplitBlock(192, 64)
        self.halve8, self.down16 = conv(64, 64, 3, 2), SplitBlock(192, 128)
        self.halve16, self.down32 = conv(128, 128, 3, 2), SplitBlock(384, 256)
        self.head = Head([64, 128, 256], [8, 16, 32], size)

    def forward(self, x):
        x8 = self.stage8(x)
        x16 = self.stage16(x8)
        x32 = self.stage32(x16)
        x16 = self.up16(torch.cat([self.enlarge(x32), x16], 1))
        x8 = self.up8(torch.cat([self.enlarge(x16), x8], 1))
        x16 = self.down16(torch.cat([self.halve8(x8), x16], 1))
        x32 = self.down32(torch.cat([self.halve16(x16), x32], 1))
        return self.head([x8, x16, x32])


def calibrate(network, pictures):
    # With no offset, each layer of a random network magnifies a small change of its input by a
    # fifth, so that rounding alone would decide a deep one's answer. Training leaves none so.
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.uniform_(module.weight, 0.5, 1.5)
            nn.init.uniform_(module.bias, 0, 1.5)
            module.momentum = None
    network.train()(pictures)


def build(source):
    if source == "yolov8n":
        size, crops, scaling = 640, 1, [transforms.ToTensor()]
        network = Detector(size)
    else:
        size, crops = 224, 4
        network = timm.create_model(source)
        scaling = [transforms.ToTensor(), transforms.Normalize(timm.data.IMAGENET_DEFAULT_MEAN,
                                                               timm.data.IMAGENET_DEFAULT_STD)]
    training = transforms.Compose([transforms.RandomResizedCrop(size), *scaling])
    calibrate(network, torch.stack([training(p) for p in samples.other_photographs() * crops]))
    testing = transforms.Compose([transforms.Resize(size), transforms.CenterCrop(size), *scaling])
    return network, testing(samples.photograph())[None]
