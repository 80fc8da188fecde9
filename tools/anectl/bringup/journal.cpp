// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "journal.h"

#include <host.h>

#include <ane/error.h>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdio>

#include <fcntl.h>
#include <sys/stat.h>

namespace anectl::bringup
{
namespace
{

using Record = nlohmann::ordered_json;

/// A whole bring-up takes about 50 KiB.
constexpr size_t largestJournal = size_t{ 32 } << 20;
constexpr int deepestRecord = 16;
constexpr int journalFormat = 1;

std::string lineOf(const Record &record)
{
	return record.dump(-1, ' ', true, Record::error_handler_t::replace) + '\n';
}

Record recordOf(std::string_view line)
{
	return Record::parse(line, [](int depth, Record::parse_event_t, Record &) {
		if (depth > deepestRecord)
			throw std::range_error("nested too deeply");
		return true;
	});
}

/// Of an enumeration whose values count from 0.
template <typename Enum>
Enum valueNamed(const Record &name, Enum last)
{
	for (auto i = static_cast<int>(last); i >= 0; i--)
		if (name == toString(static_cast<Enum>(i)))
			return static_cast<Enum>(i);
	throw std::range_error("an unknown word");
}

Record toRecord(const std::vector<ane::FormUse> &forms)
{
	Record list = Record::array();

	for (const ane::FormUse &form : forms)
		list.push_back(Record::array({ form.name, toString(form.evidence) }));
	return list;
}

std::vector<ane::FormUse> formsIn(const Record &list)
{
	std::vector<ane::FormUse> forms;

	for (const Record &form : list)
		forms.push_back({ form.at(0), valueNamed(form.at(1), ane::Evidence::Inferred) });
	return forms;
}

Record toRecord(const Result &result)
{
	return { { "end", toString(result.end) },
		 { "detail", result.detail },
		 { "facts", recordOf(result.facts) },
		 { "forms", toRecord(result.forms) } };
}

Result resultIn(const Record &record)
{
	return { valueNamed(record.at("end"), End::Interrupted), record.at("detail"),
		 record.at("facts").dump(), formsIn(record.at("forms")) };
}

void applyToStep(const Record &record, Attempt &attempt)
{
	if (record.contains("accesses")) {
		attempt.lastAccesses = record["accesses"].get<Lines>();
		return;
	}
	attempt.result = resultIn(record);
	attempt.seconds = record.at("seconds");
	attempt.dump = record.at("dump").get<Lines>();
	if (record.contains("trace"))
		attempt.trace = record["trace"].get<Lines>();
}

/// Throws if the record makes no sense here.
void applyRecord(std::string_view line, History &history)
{
	const Record record = recordOf(line);

	if (record.contains("boot")) {
		history.add({ record["boot"], record.at("versions").get<Versions>(),
			      record.at("afresh"), record.at("system").dump(), "null",
			      record.at("retry").get<Lines>() });
		return;
	}

	Run &run = history.runs.at(history.runs.size() - 1);
	const bool inStep =
		!history.attempts.empty() && history.attempts.back().result.end == End::Running;

	if (record.contains("kernel")) {
		Lines &lines = inStep ? history.attempts.back().kernel : run.kernel;
		for (const Record &each : record["kernel"])
			lines.push_back(each);
	} else if (inStep) {
		applyToStep(record, history.attempts.back());
	} else if (record.contains("begin")) {
		history.attempts.push_back({ record["begin"],
					     valueNamed(record.at("mode"), Mode::Plain),
					     history.runs.size() - 1,
					     { .forms = formsIn(record.at("forms")) } });
	} else {
		run.doctor = record.at("doctor").dump();
		run.finished = record.at("finished");
	}
}

/// The whole lines of a journal. Nothing if the file is absent, or does not begin with @p header.
std::string linesOf(const std::string &path, const std::string &header)
{
	std::string text = exists(path) ? readFile(path, largestJournal) : "";

	if (!text.starts_with(header))
		return {};
	text.erase(text.rfind('\n') + 1);
	return text;
}

/// Drops a last line that makes no sense, since a reset may have torn it.
History replay(std::string &text, const std::string &path)
{
	History history;
	size_t number = 2;

	for (size_t at = text.find('\n') + 1; at < text.size(); number++) {
		const size_t next = text.find('\n', at) + 1;

		try {
			applyRecord(std::string_view(text).substr(at, next - at), history);
		} catch (const std::exception &) {
			if (next < text.size())
				throw ane::Error(
					EINVAL,
					fmt::format(
						"line {} of {} is damaged, so it can't tell which "
						"steps reset the machine. Remove it to go on "
						"without it",
						number, path));
			text.erase(at);
		}
		at = next;
	}
	return history;
}

/// Whether the path has anything to lose. Only plain files can be kept over a reset.
bool holdsData(const std::string &path)
{
	struct stat status = {};

	if (stat(path.c_str(), &status) != 0)
		return false;
	if (!S_ISREG(status.st_mode))
		throw ane::Error(EINVAL, path + " is not a plain file, which bring-up needs");
	return status.st_size > 0;
}

} // namespace

Journal::Journal(const Places &places, const std::string &machine)
{
	const std::string header =
		lineOf({ { "ane-bringup-journal", journalFormat }, { "machine", machine } });
	const std::string beside = places.report + ".journal";
	const bool hasReport = holdsData(places.report);
	const bool hasJournal = holdsData(beside);
	std::string text = linesOf(beside, header);

	newReport_ = text.empty();
	history_ = replay(text, beside);
	if (std::string kept = linesOf(places.machinesCopy, header);
	    kept.size() > text.size() && kept.starts_with(text)) {
		history_ = replay(kept, places.machinesCopy);
		text = std::move(kept);
	}
	if (newReport_ && hasJournal)
		setAside(beside, "is not a journal of this machine");
	if (newReport_ && hasReport)
		setAside(places.report, "has no journal of this machine beside it");

	if (text.empty())
		text = header;
	size_ = sizeBeforeStep_ = text.size();
	for (const std::string &path : { beside, places.machinesCopy }) {
		writeDurably(path, text);
		copies_.push_back(
			{ path, ane::UniqueFd(open(path.c_str(), O_WRONLY | O_CLOEXEC)) });
		if (!copies_.back().fd)
			throw ane::Error::system(errno, "can't write " + path);
	}
}

void Journal::setAside(const std::string &path, const char *what)
{
	std::string name = path + ".old";

	for (unsigned number = 2; exists(name); number++)
		name = fmt::format("{}.old{}", path, number);
	if (std::rename(path.c_str(), name.c_str()) != 0)
		throw ane::Error::system(errno, "can't rename " + path);
	notes_.push_back(fmt::format("{} {}, and is now {}.", path, what, name));
}

void Journal::cutTo(size_t size)
{
	size_ = size;
	for (const Copy &copy : copies_)
		if (ftruncate(copy.fd.get(), static_cast<off_t>(size)) == 0)
			fsync(copy.fd.get());
}

void Journal::append(const std::string &record)
{
	for (const Copy &copy : copies_) {
		ssize_t count = 0;

		for (size_t done = 0; count >= 0 && done < record.size(); done += count)
			count = pwrite(copy.fd.get(), &record[done], record.size() - done,
				       static_cast<off_t>(size_ + done));
		if (count < 0 || fsync(copy.fd.get()) != 0) {
			const int code = errno;

			cutTo(size_);
			throw ane::Error::system(code, "can't write " + copy.path);
		}
	}
	size_ += record.size();
	applyRecord(record, history_);
}

void Journal::beginRun(Run run)
{
	// A new name for the report asks for a new trial, unless the last one is still under way.
	run.afresh = newReport_ && !history_.runs.empty() && history_.runs.back().finished;
	append(lineOf({ { "boot", run.boot },
			{ "versions", run.versions },
			{ "afresh", run.afresh },
			{ "retry", run.retry },
			{ "system", recordOf(run.system) } }));
}

void Journal::endRun(const std::string &doctor, bool finished)
{
	append(lineOf({ { "doctor", recordOf(doctor) }, { "finished", finished } }));
}

void Journal::begin(const std::string &step, Mode mode, const std::vector<ane::FormUse> &forms)
{
	sizeBeforeStep_ = size_;
	append(lineOf(
		{ { "begin", step }, { "mode", toString(mode) }, { "forms", toRecord(forms) } }));
}

void Journal::addKernelLines(const Lines &lines)
{
	append(lineOf({ { "kernel", lines } }));
}

void Journal::setLastAccesses(const Lines &lines)
{
	append(lineOf({ { "accesses", lines } }));
}

void Journal::end(const Result &result, double seconds, const Lines &dump,
		  const std::optional<Lines> &trace)
{
	Record record = toRecord(result);

	record["seconds"] = seconds;
	record["dump"] = dump;
	if (trace)
		record["trace"] = *trace;
	append(lineOf(record));
}

void Journal::abandon()
{
	if (history_.attempts.empty() || history_.attempts.back().result.end != End::Running)
		return;
	history_.attempts.pop_back();
	cutTo(sizeBeforeStep_);
}

std::string encode(const Result &result)
{
	return lineOf(toRecord(result));
}

std::optional<Result> decodeResult(const std::string &text)
try {
	return resultIn(recordOf(text));
} catch (const std::exception &) {
	return {};
}

} // namespace anectl::bringup
