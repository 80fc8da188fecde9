// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Writes the two synthetic firmware images, under the real ones' names, into a folder.

#include "image.h"

#include <fstream>
#include <iostream>

int main(int argc, char **argv)
{
	using namespace ane::model;

	if (argc != 2) {
		std::cerr << "usage: ane-make-firmware FOLDER\n";
		return 2;
	}

	for (const char *soc : { "t6021", "t8112" }) {
		const h14::Image &image = h14::Image::of(Soc::find(soc));
		const h14::Bytes bytes = image.synthesize();
		const std::string path = std::string(argv[1]) + "/" + image.fileName;
		std::ofstream file(path, std::ios::binary);

		file.write(reinterpret_cast<const char *>(bytes.span().data()),
			   static_cast<std::streamsize>(bytes.size()));
		file.close();
		if (!file) {
			std::cerr << "ane-make-firmware: can't write " << path << "\n";
			return 1;
		}
	}
	return 0;
}
