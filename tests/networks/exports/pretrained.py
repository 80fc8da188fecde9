# SPDX-License-Identifier: GPL-2.0-only OR MIT
"""Networks with their publishers' weights and preprocessing, from Hugging Face."""

import torch

import samples


class FirstOutput(torch.nn.Module):
    """The logits of a classifier, or the last hidden state of an encoder."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, x):
        return self.network(x)[0]


def from_timm(source):
    import timm

    network = timm.create_model(f"hf_hub:{source}", pretrained=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return network, transform(samples.photograph())[None]


def from_transformers(source):
    import transformers

    config = transformers.AutoConfig.from_pretrained(source)
    network = getattr(transformers, config.architectures[0]).from_pretrained(
        source, dtype=torch.float32)
    if config.model_type == "whisper":
        features = transformers.AutoFeatureExtractor.from_pretrained(source)(
            samples.speech(), sampling_rate=samples.SAMPLE_RATE, return_tensors="pt")
        return FirstOutput(network.get_encoder()), features.input_features
    features = transformers.AutoImageProcessor.from_pretrained(source)(
        samples.photograph(), return_tensors="pt")
    return FirstOutput(network), features.pixel_values


def build(source):
    return (from_timm if source.startswith("timm/") else from_transformers)(source)
