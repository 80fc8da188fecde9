// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "trace.h"

#include <ane/error.h>
#include <ane/text.h>

#include <cerrno>
#include <utility>

#include <fmt/format.h>

namespace ane::model
{

namespace
{

std::string toLine(const Access &access)
{
	return fmt::format("{} {}{} {:#x} {}+{:#x} {}\n", access.time, access.write ? 'W' : 'R',
			   access.size, access.address, access.block, access.offset,
			   access.value ? fmt::format("{:#010x}", *access.value) : "?");
}

} // namespace

File createFile(const std::string &path)
{
	File file(std::fopen(path.c_str(), "we"));
	if (!file) {
		const int code = errno;
		throw Error::system(code, "can't write " + printable(path));
	}
	return file;
}

Trace::Trace(const std::string &path) : file_(path.empty() ? nullptr : createFile(path)) {}

void Trace::begin(const Access &access)
{
	count_++;
	latest() = access;
	stored_ = false;
}

void Trace::end(uint64_t value)
{
	latest().value = value;
	store();
}

void Trace::store()
{
	if (file_ && !std::exchange(stored_, true))
		std::fputs(toLine(latest()).c_str(), file_.get());
}

std::string Trace::recent() const
{
	std::string lines;
	for (uint64_t i = count_ > ring_.size() ? count_ - ring_.size() : 0; i < count_; i++)
		lines += "  " + toLine(ring_[i % ring_.size()]);
	return lines;
}

void Trace::flush()
{
	// A hazard ends the run in the middle of the access that matters most.
	store();
	if (file_)
		std::fflush(file_.get());
}

} // namespace ane::model
