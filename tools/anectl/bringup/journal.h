// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "history.h"

#include <ane/unique_fd.h>

namespace anectl::bringup
{

/// The history on disk, as lines of JSON that are only ever added. A change is on the disk when its
/// call returns, or else the call throws.
///
/// One copy lies beside the report. The machine keeps another, since the report may be in a folder
/// that a reset empties, or get another name.
class Journal
{
public:
	struct Places {
		std::string report;
		std::string machinesCopy;
	};

	/// Goes on from the journal of this @p machine. A report or a journal that it would write
	/// over, and that is not part of that, gets another name first.
	Journal(const Places &places, const std::string &machine);

	const History &history() const { return history_; }
	/// What the user should hear of that.
	const Lines &notes() const { return notes_; }

	void beginRun(Run run);
	void endRun(const std::string &doctor, bool finished);

	void begin(const std::string &step, Mode mode, const std::vector<ane::FormUse> &forms);
	/// For the step that has begun, or with none for the run.
	void addKernelLines(const Lines &lines);
	void setLastAccesses(const Lines &lines);
	void end(const Result &result, double seconds, const Lines &dump,
		 const std::optional<Lines> &trace);
	/// Takes back a step whose end can't be written, and which would pass for a reset. It needs
	/// no room on the disk.
	void abandon();

private:
	struct Copy {
		std::string path;
		ane::UniqueFd fd;
	};

	void append(const std::string &record);
	void cutTo(size_t size);
	void setAside(const std::string &path, const char *what);

	std::vector<Copy> copies_;
	size_t size_ = 0;
	size_t sizeBeforeStep_ = 0;
	bool newReport_ = false;
	History history_;
	Lines notes_;
};

/// For a step's process to hand its result back.
std::string encode(const Result &result);
std::optional<Result> decodeResult(const std::string &text);

} // namespace anectl::bringup
