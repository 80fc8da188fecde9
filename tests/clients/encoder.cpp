// SPDX-License-Identifier: GPL-2.0-only OR MIT
// In the manner of whisper.cpp: encoder PROGRAM IN OUT takes each window of floats in IN through
// tile-send, exec and tile-read. It is C++11, and links the archive by its full path.
#include "check.h"

#include <ane.h>
#include <ane_f16.h>

#include <vector>

static size_t elements(const ane_nn *nn, int channel)
{
	const anec *header = to_anec(nn);
	return header->nchw[channel][0] * header->nchw[channel][1] * header->nchw[channel][2] *
	       header->nchw[channel][3];
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	ane_nn *nn = ane_init(argv[1]);
	FILE *in = fopen(argv[2], "rb");
	FILE *out = fopen(argv[3], "wb");
	CHECK(nn && in && out);

	std::vector<float> window(elements(nn, 5));
	std::vector<float> features(elements(nn, 4));
	std::vector<uint16_t> mel(window.size());
	std::vector<uint16_t> encoded(features.size());
	while (fread(window.data(), sizeof(float), window.size(), in) == window.size()) {
		ane_f32_to_f16_row(window.data(), mel.data(), mel.size());
		ane_tile_send(nn, mel.data(), 0);
		ane_exec(nn);
		ane_tile_read(nn, encoded.data(), 0);
		ane_f16_to_f32_row(encoded.data(), features.data(), features.size());
		fwrite(features.data(), sizeof(float), features.size(), out);
	}
	ane_free(nn);
	fclose(in);
	return fclose(out);
}
