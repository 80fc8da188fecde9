// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "library.h"

#include <ane/error.h>
#include <ane/text.h>

#include <fmt/format.h>

#include <vector>

#include <dlfcn.h>
#include <link.h>

namespace ane::whisper
{
namespace
{

std::vector<std::string> loadedObjects()
{
	std::vector<std::string> names;

	dl_iterate_phdr(
		[](dl_phdr_info *object, size_t, void *list) {
			static_cast<decltype(names) *>(list)->emplace_back(object->dlpi_name);
			return 0;
		},
		&names);
	return names;
}

/// RTLD_NEXT would miss a library that was opened with RTLD_LOCAL, as Python opens its own.
std::string libraryPath()
{
	for (const std::string &name : loadedObjects()) {
		void *object = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
		if (!object)
			continue;

		Dl_info where{};
		const bool found = dladdr(dlsym(object, "whisper_full"), &where) != 0;
		dlclose(object);
		if (found)
			return where.dli_fname;
	}
	throw Error(ENOENT, "this program has no shared whisper.cpp");
}

Library find()
{
	const std::string path = libraryPath();
	void *handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
	const auto bind = [&]<typename Function>(Function *&function, const char *name) {
		function = reinterpret_cast<Function *>(dlsym(handle, name));
		if (!function)
			throw Error(ENOSYS,
				    fmt::format("{} is too old, as it has no {}(). whisper.cpp "
						"1.9.5 or later is needed",
						printable(path), name));
	};
	void (*hook)() = nullptr;
	Library found{};

	bind(hook, "whisper_aneforge_init");
	bind(found.load, "whisper_init_with_params_no_state");
	bind(found.makeState, "whisper_init_state");
	bind(found.free, "whisper_free");
	bind(found.traits, "ggml_get_type_traits");
	return found;
}

} // namespace

const Library &library()
{
	static const Library found = find();

	return found;
}

} // namespace ane::whisper
