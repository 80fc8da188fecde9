// SPDX-License-Identifier: GPL-2.0-only OR MIT
#pragma once

#include "simulated_record.h"

namespace ane
{

/// A memory file.
class SimulatedMemory final : public Memory
{
public:
	explicit SimulatedMemory(uint64_t size);
	/// @p size leaves out the file's record, if it has one.
	SimulatedMemory(SharedMemory memory, uint64_t size);

	/// After claim().
	Record &record() { return *record_; }

private:
	Place place() override;
	UniqueFd exportFd() override;
	bool shared() const override { return true; }
	Access begin(Range range, Access access) override;
	int getError(Range range) override { return record_->error(range); }
	void setError(Range range, int code) override { record_->setError(range, code); }
	void disown() noexcept override;
	void recreate() override;

	std::unique_ptr<Record> record_;
	/// A file of somebody else's making has no room for a record. Its imports in this process
	/// share one in a file apart.
	UniqueFd foreign_;
	std::shared_ptr<UniqueFd> recordApart_;
};

std::shared_ptr<SimulatedMemory> importMemoryFile(int fd);

} // namespace ane
