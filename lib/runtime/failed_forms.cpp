// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "failed_forms.h"

#include "source.h"
#include "support.h"

#include <ane/text.h>

#include <algorithm>
#include <atomic>

#include <unistd.h>

namespace ane
{
namespace
{

/// Every form of the compiler together takes 5 KiB.
constexpr size_t largestFormList = 256 << 10;

std::atomic<bool> formListIgnored = false;

std::string readFormList(const std::string &path)
{
	const Source file(path);
	std::string text(std::min<uint64_t>(file.size(), largestFormList), '\0');

	if (file.size() > largestFormList)
		fail(E2BIG, "it is larger than the limit of {} KiB", largestFormList >> 10);
	file.read(0, std::as_writable_bytes(std::span(text)), "its contents");
	return text;
}

/// Removes the text up to the first @p separator, and returns it.
std::string_view cutAt(std::string_view &text, char separator)
{
	const std::string_view first = text.substr(0, text.find(separator));

	text.remove_prefix(std::min(first.size() + 1, text.size()));
	return first;
}

std::optional<FailedForm> parseFailedForm(std::string_view line)
{
	const std::string name(cutAt(line, '\t'));
	const std::string_view evidence = cutAt(line, '\t');
	const std::string step(cutAt(line, '\t'));

	for (const Evidence known : { Evidence::Silicon, Evidence::Apple, Evidence::Inferred })
		if (evidence == toString(known) && !line.empty())
			return FailedForm{ name, known, step, std::string(line) };
	return {};
}

} // namespace

std::vector<FailedForm> readFailedForms(const std::string &path)
{
	if (access(path.c_str(), F_OK))
		return {};

	const std::string text = withContext("can't tell which forms have failed from " + path,
					     [&] { return readFormList(path); });
	std::vector<FailedForm> forms;
	size_t number = 1;

	for (std::string_view rest = text; !rest.empty(); number++) {
		const std::string_view line = cutAt(rest, '\n');
		if (line.empty() || line.starts_with('#'))
			continue;

		const std::optional<FailedForm> form = parseFailedForm(line);
		if (!form)
			fail(EINVAL,
			     "line {} of {} is damaged. 'sudo anectl bringup' writes it anew",
			     number, path);
		forms.push_back(*form);
	}
	return forms;
}

std::string encodeFailedForms(std::span<const FailedForm> forms)
{
	std::string text = "# Models that use these forms are refused. 'anectl bringup' keeps this "
			   "list.\n";

	for (const FailedForm &form : forms)
		text += fmt::format("{}\t{}\t{}\t{}\n", form.name, toString(form.evidence),
				    form.step, form.what);
	return text;
}

void refuseFailedForms(const Model &model, std::span<const FailedForm> forms)
{
	for (const FailedForm &form : forms)
		for (size_t i = 0; i < model.layers().size(); i++)
			if (std::ranges::any_of(model.layers()[i].forms, [&](const FormUse &use) {
				    return form.covers(use);
			    }))
				fail(EPERM,
				     "{}: {} uses the form '{}', which {} on this machine. To try "
				     "the "
				     "form again: sudo anectl bringup -o REPORT.json --retry {}",
				     model.name(), describeLayer(model, i), printable(form.name),
				     printable(form.what), printable(form.step));
}

void refuseFailedForms(const Model &model, const DeviceInfo &device)
{
	if (!device.simulated && !formListIgnored)
		refuseFailedForms(model, readFailedForms());
}

void ignoreFailedForms()
{
	formListIgnored = true;
}

} // namespace ane
