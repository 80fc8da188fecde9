// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include <ane/compiler.h>

namespace ane
{

/// Compiled models on disk, for one user. Any number of threads and processes may share a folder.
/// Trouble with the folder is never an error: the model is then compiled, and not kept.
class Cache
{
public:
	/// Stands for what a model is made from. It means nothing to a cache in another folder.
	struct Key {
		std::array<uint64_t, 2> words{};

		bool operator==(const Key &) const = default;
	};

	struct Result {
		Model model;
		/// False if it had to be compiled.
		bool found = false;
		/// Why it could not be kept, or empty.
		std::string trouble{};
	};

	static constexpr uint64_t defaultLimit = 4096ULL << 20;

	/// In ANE_MODEL_CACHE, or else in "ane-models" under XDG_CACHE_HOME or ~/.cache.
	/// ANE_MODEL_CACHE_MIB sets the limit, and is EINVAL unless it is a number.
	ANE_EXPORT static Cache forUser();

	/// Makes the folder. Beyond @p limit bytes, the models that were used longest ago go.
	/// A limit of 0 keeps nothing and touches nothing.
	ANE_EXPORT explicit Cache(std::string folder, uint64_t limit = defaultLimit);

	const std::string &folder() const { return folder_; }

	/// Of all that the graph holds but its name, weights included.
	ANE_EXPORT Key key(const Graph &graph) const;
	/// Of any other source, such as a file's contents and the version of the code that reads
	/// it.
	ANE_EXPORT Key key(std::initializer_list<std::span<const std::byte>> parts) const;

	/// The model kept for this source, these options and compilerVersion(). If there is none,
	/// or it is damaged, calls @p make and keeps the result. Throws only what @p make throws.
	ANE_EXPORT Result get(const Key &source, const CompileOptions &options,
			      const std::function<Model()> &make) const;

	Result compile(const Graph &graph, const CompileOptions &options = {}) const
	{
		return get(key(graph), options, [&] { return ane::compile(graph, options); });
	}

	/// The same for any bytes that follow from a source and the compiler, such as what was made
	/// of a survey().
	ANE_EXPORT std::string note(const Key &source, const CompileOptions &options,
				    const std::function<std::string()> &make) const;

private:
	std::string nameOf(const Key &source, const CompileOptions &options) const;

	std::string folder_;
	uint64_t limit_;
	std::string secret_;
	std::string trouble_;
};

} // namespace ane
