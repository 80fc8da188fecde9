// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the hook needs of whisper.cpp and ggml. Their headers are not needed to build it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace ane::whisper
{

struct Context;
struct State;

/// struct whisper_model_loader.
struct Loader {
	void *context;
	size_t (*read)(void *context, void *output, size_t size);
	bool (*eof)(void *context);
	void (*close)(void *context);
};

/// Stands for struct whisper_context_params, which has 48 bytes and grows with releases. Any
/// structure so large is passed in memory, so a larger one passes it on whole.
struct ContextParameters {
	std::array<uint64_t, 32> words;
};

/// The start of struct ggml_type_traits.
struct TypeTraits {
	const char *name;
	int64_t blockValues;
	int64_t interleave;
	size_t blockSize;
	bool quantised;
	void (*toFloat)(const void *blocks, float *values, int64_t count);
};

/// The process's own whisper.cpp, with the functions that the hook hides.
struct Library {
	Context *(*load)(Loader *loader, ContextParameters parameters);
	State *(*makeState)(Context *context);
	void (*free)(Context *context);
	const TypeTraits *(*traits)(int32_t type);
};

/// Throws if it is too old to have the hook.
const Library &library();

} // namespace ane::whisper
