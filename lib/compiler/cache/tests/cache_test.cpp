// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/cache.h>

#include "helpers.h"

#include <csignal>

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace ane
{

namespace
{

namespace fs = std::filesystem;

Graph linear(float weight = 1)
{
	Graph graph;

	graph.inputs = { { "x", DataType::Float32, { 4, 32 } } };
	graph.outputs = { { "y" } };
	graph.constants["w"] =
		Constant::of(DataType::Float32, { 32, 32 }, std::vector(1024, weight));
	graph.nodes = { { "Gemm", { "x", "w" }, { "y" }, { { "alpha", 1.0F } } } };
	return graph;
}

pid_t spawn(const std::function<bool()> &work)
{
	const pid_t child = fork();

	if (!child)
		_exit(!work());
	return child;
}

int statusOf(pid_t child)
{
	int status = -1;

	waitpid(child, &status, 0);
	return status;
}

class Caching : public testing::Test
{
protected:
	std::vector<fs::path> files(const std::string &suffix) const
	{
		std::vector<fs::path> found;

		for (const fs::path &file : fs::directory_iterator(path))
			if (file.extension() == suffix)
				found.push_back(file);
		return found;
	}

	/// As a new process would.
	bool found(float weight, uint64_t limit = Cache::defaultLimit) const
	{
		return Cache(path, limit).compile(linear(weight)).found;
	}

	Folder folder;
	std::string path = folder / "a/cache";
};

TEST_F(Caching, GivesBackWhatWasCompiled)
{
	EXPECT_FALSE(found(1));

	const Cache::Result result = Cache(path).compile(linear());
	EXPECT_TRUE(result.found);
	EXPECT_EQ(result.model.encode(), compile(linear()).encode());
	EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_all);
}

TEST_F(Caching, EveryPartOfAGraphButItsNameIsInTheKey)
{
	const Cache cache(path);
	const std::vector<std::function<void(Graph &)>> changes = {
		[](Graph &g) { g.opset--; },
		[](Graph &g) { g.inputs[0].dims[0]++; },
		[](Graph &g) { g.inputs[0].type = DataType::Float16; },
		[](Graph &g) { g.outputs[0].name = "x"; },
		[](Graph &g) {
			g.constants["w"].dims = { 16, 64 };
		},
		[](Graph &g) { g.constants = linear(2).constants; },
		[](Graph &g) { g.nodes[0].op = "MatMul"; },
		[](Graph &g) { g.nodes[0].attributes["alpha"] = 2.0F; },
		[](Graph &g) {
			g.nodes[0].inputs = { "xw", "" };
		},
	};
	Graph renamed = linear();

	for (const auto &change : changes) {
		Graph graph = linear();

		change(graph);
		EXPECT_NE(cache.key(graph), cache.key(linear())) << &change - changes.data();
	}
	renamed.name = "another";
	EXPECT_EQ(cache.key(renamed), cache.key(linear()));
	EXPECT_NE(Cache(folder / "other").key(linear()), cache.key(linear()));
}

TEST_F(Caching, OptionsAreInTheKey)
{
	const Cache cache(path);

	cache.compile(linear());
	EXPECT_FALSE(cache.compile(linear(), { .target = Generation::H14 }).found);
	EXPECT_FALSE(cache.compile(linear(), { .plain = { "x" } }).found);
	EXPECT_FALSE(cache.compile(linear(), { .shapes = { { "x", { 4, 32 } } } }).found);
}

TEST_F(Caching, KeepsANoteBesideAModel)
{
	const Cache cache(path);
	const std::string text("a\0b", 3);

	cache.compile(linear());
	EXPECT_EQ(cache.note(cache.key(linear()), {}, [&] { return std::string(text); }), text);
	EXPECT_EQ(cache.note(cache.key(linear()), {}, [] { return "again"; }), text);
	EXPECT_TRUE(found(1));
}

TEST_F(Caching, ADamagedEntryIsReplaced)
{
	found(1);
	for (const int eighth : { 0, 2, 4, 6, 7 }) {
		const fs::path file = files(".anem").at(0);

		std::fstream(file).seekp(fs::file_size(file) * eighth / 8).write("damage", 6);
		EXPECT_FALSE(found(1));
		EXPECT_TRUE(found(1));
	}
	fs::resize_file(files(".anem").at(0), 0);
	EXPECT_FALSE(found(1));
	fs::resize_file(path + "/ane-secret", 5);
	EXPECT_FALSE(found(1));
	EXPECT_TRUE(found(1));
}

TEST_F(Caching, WhatWasUsedLongestAgoGoesAndOtherFilesStay)
{
	const uint64_t limit = compile(linear()).encode().size() * 5 / 2;

	found(1, limit);
	folder.write("a/cache/mine.anem", Bytes(limit));
	found(2, limit);
	EXPECT_TRUE(found(1, limit));
	found(3, limit);
	EXPECT_EQ(files(".anem").size(), 3U);
	EXPECT_TRUE(found(1, limit));
	EXPECT_TRUE(found(3, limit));
	EXPECT_FALSE(found(2, limit));

	EXPECT_NE(Cache(path, 100).compile(linear(4)).trouble, "");
	EXPECT_TRUE(found(2, limit));
	EXPECT_TRUE(fs::exists(path + "/mine.anem"));
}

TEST_F(Caching, AModelOutlivesItsEntryAndTheCacheItsFolder)
{
	const Cache cache(path);
	const Model model = cache.compile(linear()).model;

	fs::remove_all(path);
	EXPECT_EQ(model.encode(), compile(linear()).encode());
	EXPECT_EQ(cache.compile(linear()).trouble, "");
}

TEST_F(Caching, ProcessesMayEvictEachOthersEntries)
{
	const std::array models = { compile(linear(0)), compile(linear(1)), compile(linear(2)) };
	const uint64_t limit = models[1].encode().size() * 5 / 2;
	const auto work = [&](int step) {
		const Cache cache(path, limit);

		for (int i = 0; i < 30; i++) {
			const int which = i * step % 3;
			const Model model = cache.get(cache.key(linear(which)), {}, [&] {
							 return models.at(which);
						 }).model;

			if (model.encode() != models.at(which).encode())
				return false;
		}
		return true;
	};
	const std::array children = { spawn([&] { return work(1); }),
				      spawn([&] { return work(2); }) };

	for (const pid_t child : children)
		EXPECT_EQ(statusOf(child), 0);
	EXPECT_LE(files(".anem").size(), 2U);
	EXPECT_TRUE(files(".part").empty());
}

/// A write then fails, or with SIGXFSZ's default action ends the process in the middle.
void limitFiles(sighandler_t action)
{
	const rlimit small = { 1000, 1000 };
	const rlimit none = {};

	signal(SIGXFSZ, action);
	setrlimit(RLIMIT_FSIZE, &small);
	setrlimit(RLIMIT_CORE, &none);
}

TEST_F(Caching, WhatAKillLeavesIsNotUsedAndIsClearedAway)
{
	const int status = statusOf(spawn([&] {
		limitFiles(SIG_DFL);
		return found(1);
	}));

	EXPECT_TRUE(WIFSIGNALED(status));
	EXPECT_FALSE(files(".part").empty());
	EXPECT_FALSE(found(1));
	EXPECT_TRUE(files(".part").empty());
}

TEST_F(Caching, WithNoRoomTheModelIsGivenAndNothingIsLeft)
{
	const pid_t child = spawn([&] {
		limitFiles(SIG_IGN);

		const Cache::Result result = Cache(path).compile(linear());
		return !result.trouble.empty() &&
		       result.model.encode() == compile(linear()).encode();
	});

	EXPECT_EQ(statusOf(child), 0);
	EXPECT_TRUE(files(".part").empty() && files(".anem").empty());
}

TEST_F(Caching, AFolderThatOthersCouldFillIsNotUsed)
{
	found(1);
	fs::permissions(path, fs::perms::all);
	EXPECT_FALSE(found(1));
	fs::permissions(path, fs::perms::owner_all);
	EXPECT_TRUE(found(1));

	// Only root can give a folder away, and to anyone else /usr is another's.
	const std::string foreign = chown(path.c_str(), 12345, 12345) ? "/usr" : path;
	EXPECT_NE(Cache(foreign).compile(linear()).trouble.find("another user"), std::string::npos);
}

TEST_F(Caching, TheEnvironmentSaysWhereItIs)
{
	for (const char *name :
	     { "ANE_MODEL_CACHE", "ANE_MODEL_CACHE_MIB", "XDG_CACHE_HOME", "HOME" })
		unsetenv(name);
	EXPECT_NE(Cache::forUser().compile(linear()).trouble.find("home"), std::string::npos);
	setenv("HOME", "/proc/self", 1);
	EXPECT_NE(Cache::forUser().compile(linear()).trouble, "");

	setenv("HOME", path.c_str(), 1);
	EXPECT_EQ(Cache::forUser().folder(), path + "/.cache/ane-models");
	setenv("XDG_CACHE_HOME", path.c_str(), 1);
	EXPECT_EQ(Cache::forUser().folder(), path + "/ane-models");
	setenv("ANE_MODEL_CACHE", (path + "/own").c_str(), 1);
	setenv("ANE_MODEL_CACHE_MIB", "0", 1);
	EXPECT_EQ(Cache::forUser().compile(linear()).trouble, "");
	EXPECT_FALSE(fs::exists(path + "/own"));
	setenv("ANE_MODEL_CACHE_MIB", "4G", 1);
	EXPECT_ERROR(EINVAL, "number of MiB", Cache::forUser());
}

} // namespace

} // namespace ane
