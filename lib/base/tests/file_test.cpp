// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <ane/file.h>
#include <ane/text.h>

#include "helpers.h"
#include "source.h"

#include <array>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace
{

/// The disk is found full at this sync from now, if it is not 0.
int fullAtSync = 0;

} // namespace

int fsync(int fd)
{
	if (fullAtSync && !--fullAtSync) {
		errno = ENOSPC;
		return -1;
	}
	return fdatasync(fd);
}

namespace ane
{
namespace
{

namespace fs = std::filesystem;

void save(const std::string &path, std::string_view text)
{
	OutputFile file(path);

	file.write(bytesOf(text));
	file.commit();
}

TEST(OutputFile, LeavesNoTraceUnlessCommitted)
{
	const Folder folder;

	folder.write("old", bytesOf("before"));
	OutputFile(folder / "old").write(bytesOf("after"));
	OutputFile(folder / "new").write(bytesOf("after"));
	EXPECT_EQ(folder.read("old"), "before");
	EXPECT_EQ(folder.count(), 1U);
}

TEST(OutputFile, ReplacesWhatALinkPointsAtAndKeepsItsMode)
{
	const Folder folder;
	const auto mode = static_cast<fs::perms>(0662);

	fs::permissions(folder.write("real", bytesOf("a longer text")), mode);
	fs::create_symlink("real", folder / "link");
	save(folder / "link", "after");
	EXPECT_EQ(folder.read("real"), "after");
	EXPECT_EQ(fs::status(folder / "real").permissions(), mode);
	EXPECT_TRUE(fs::is_symlink(folder / "link"));
	EXPECT_EQ(folder.count(), 2U);
}

TEST(OutputFile, RootReplacesAUsersFileWithoutTakingIt)
{
	const Folder folder;
	struct stat status = {};

	if (chown(folder.write("theirs", bytesOf("before")).c_str(), 1234, 5678))
		GTEST_SKIP() << "needs root";
	save(folder / "theirs", "after");
	ASSERT_EQ(stat((folder / "theirs").c_str(), &status), 0);
	EXPECT_EQ(std::pair(status.st_uid, status.st_gid), std::pair(1234U, 5678U));
}

TEST(OutputFile, SeveralCanBeOpenInOneFolder)
{
	const Folder folder;
	std::vector<OutputFile> files;

	for (const char *name : { "a", "b" })
		files.emplace_back(folder / name).write(bytesOf(name));
	OutputFile::commit(files);
	EXPECT_EQ(folder.read("a") + folder.read("b"), "ab");
}

TEST(OutputFile, NoneIsReplacedIfTheLastDoesNotReachTheDisk)
{
	const Folder folder;
	std::vector<OutputFile> files;

	for (const char *name : { "a", "b" })
		files.emplace_back(folder.write(name, bytesOf(name))).write(bytesOf("after"));
	fullAtSync = 2;
	EXPECT_THROW(OutputFile::commit(files), Error);
	files.clear();
	EXPECT_EQ(folder.read("a") + folder.read("b"), "ab");
	EXPECT_EQ(folder.count(), 2U);
}

TEST(OutputFile, WritesAPipeInPlace)
{
	std::array<int, 2> ends{};
	std::string text(5, ' ');

	ASSERT_EQ(pipe(ends.data()), 0);
	save("/proc/self/fd/" + std::to_string(ends[1]), "piped");
	close(ends[1]);
	EXPECT_EQ(read(ends[0], text.data(), text.size()), 5);
	EXPECT_EQ(text, "piped");
	close(ends[0]);
}

/// Exits with 0 if more than a pipe holds goes whole from standard output to standard input.
[[noreturn]] void talkThroughNonBlockingPipe()
{
	const std::vector<std::byte> sent(4 << 20, std::byte{ 7 });
	std::array<int, 2> ends{};

	if (pipe2(ends.data(), O_NONBLOCK) || dup2(ends[0], STDIN_FILENO) < 0 ||
	    dup2(ends[1], STDOUT_FILENO) < 0 || close(ends[1]))
		_exit(2);

	const std::jthread writer([&] {
		OutputFile("/dev/stdout").write(sent);
		close(STDOUT_FILENO);
	});
	const Source source("/dev/stdin");

	_exit(source.read(0, source.size(), "all") != sent);
}

TEST(StandardStreams, MayBeNonBlocking)
{
	EXPECT_EXIT(talkThroughNonBlockingPipe(), testing::ExitedWithCode(0), "");
}

TEST(OutputFile, FailsBeforeTheCommit)
{
	const Folder folder;

	EXPECT_ERROR(ENOENT, "can't write " + folder / "no/file", OutputFile(folder / "no/file"));
	EXPECT_ERROR(EISDIR, "can't write", OutputFile(folder / "."));
	EXPECT_ERROR(ENOENT, "can't write", OutputFile(""));
	EXPECT_ERROR(EINVAL, "can't write", OutputFile(folder / std::string("a\0b", 3)));
	EXPECT_ERROR(ENOSPC, "can't write /dev/full", OutputFile("/dev/full").write(bytesOf("x")));
}

TEST(Text, OrdinaryNamesAreUntouched)
{
	for (const char *name : { "", "probs@output", "a\\b \"c\"", "größe", "入力", "😀" }) {
		EXPECT_EQ(printable(name), name);
		EXPECT_EQ(validUtf8(name), name);
	}
}

TEST(Text, WhatSteersATerminalIsEscaped)
{
	EXPECT_EQ(printable("a\x1b[2J\n\x7f"), "a\\x1b[2J\\x0a\\x7f");
	EXPECT_EQ(printable(std::string_view("\0", 1)), "\\x00");
	EXPECT_EQ(printable("\xc2\x9b"), "\\xc2\\x9b");
	EXPECT_EQ(printable(std::string{ '\xe2', '\x80', '\xae' }), "\\xe2\\x80\\xae");
}

TEST(Text, BrokenUtf8IsReplaced)
{
	// Stray, overlong, a surrogate, beyond Unicode, and cut short.
	for (const std::string bad :
	     { "\x80", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe5\x85" }) {
		std::string replaced;

		for (size_t i = 0; i < bad.size(); i++)
			replaced += "\ufffd";
		EXPECT_EQ(validUtf8(bad), replaced);
		EXPECT_EQ(printable(bad).size(), 4 * bad.size());
	}
}

} // namespace
} // namespace ane
