// SPDX-License-Identifier: GPL-2.0-only OR MIT
// write_onnx_seeds FOLDER
#include <ane/file.h>

#include "sketch.h"

#include <filesystem>

int main(int argc, char **argv)
{
	using namespace ane::compiler::front;
	size_t count = 0;

	if (argc != 2)
		return 2;
	std::filesystem::create_directories(argv[1]);
	for (const Sample &sample : samples()) {
		ane::OutputFile file(fmt::format("{}/{}", argv[1], count++));

		file.write(encodeOnnx(sample.sketch.graph));
		file.commit();
	}
	return 0;
}
