// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "model.h"

#include <ane/error.h>

#include <array>
#include <fcntl.h>

namespace ane::test
{

namespace
{

volatile void *window()
{
	static const Mapping mapping(Fd::open(ANE_CONTROL_DEVICE, O_RDWR), ANE_CONTROL_SIZE);

	return mapping.bytes().data();
}

} // namespace

bool Model::present()
{
	static const bool found = exists(ANE_CONTROL_DEVICE);

	return found;
}

void Model::set(const std::string &settings) const
{
	request(ANE_CONTROL_REQUEST_SET, settings);
}

std::string Model::get(const std::string &key) const
{
	return request(ANE_CONTROL_REQUEST_GET, key);
}

uint64_t Model::count(ane_counter counter) const
{
	return ane_control_counter(window(), counter);
}

void Model::waitUntilBusy() const
{
	waitUntil("a job has started", [this] { return count(ANE_COUNTER_BUSY) == 1; });
}

std::string Model::request(uint32_t kind, const std::string &text) const
{
	std::array<char, ANE_CONTROL_TEXT_SIZE> answer{};

	if (!ane_control_request(window(), kind, text.c_str(), answer.data()))
		throw Error(EINVAL, "the model refused " + text + ": " + answer.data());
	return answer.data();
}

} // namespace ane::test
