// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include "failed_forms.h"
#include "find_tensor.h"
#include "loaded_tensor.h"
#include "model_jobs.h"

#include <algorithm>

namespace ane
{
namespace
{

/// What a model's simulated jobs report to. They may outlive the LoadedModel.
class Watch
{
public:
	explicit Watch(Model model) : model_(std::move(model)), tasks_(model_.work().tasks) {}

	void afterTask(uint64_t task, std::string_view overflow) const
	{
		if (!overflow.empty())
			refuse(task, overflow);
		if (progress && *progress)
			(*progress)(static_cast<double>(task + 1) / static_cast<double>(tasks_));
	}

	/// Of the run() that this thread is in. A started job has a thread of its own.
	static inline thread_local const Progress *progress = nullptr;

private:
	[[noreturn]] void refuse(uint64_t task, std::string_view overflow) const
	{
		size_t layer = 0;

		while (task >= model_.layers()[layer].work.tasks)
			task -= model_.layers()[layer++].work.tasks;
		fail(EOVERFLOW,
		     "{}: {} overflows: {}. Scale down the input, or that part of the model",
		     model_.name(), describeLayer(model_, layer), overflow);
	}

	Model model_;
	uint64_t tasks_;
};

} // namespace

class LoadedModel::Impl
{
public:
	Impl(const Device &device, Model loaded)
		: model(std::move(loaded)), watch_(std::make_shared<Watch>(model)),
		  jobs_(device, partsOf(model),
			[watch = watch_](uint64_t task, std::string_view overflow) {
				watch->afterTask(task, overflow);
			})
	{
		const auto add = [&](auto &tensors, const ModelParts::Port &port, Role role) {
			tensors.push_back(
				Handles::wrap<LoadedTensor>(std::make_shared<LoadedTensorImpl>(
					model, port, role, jobs_.device(),
					jobs_.buffer(port.placement.buffer), watch_)));
		};

		for (const ModelParts::Port &port : partsOf(model).inputs)
			add(inputs, port, Role::Input);
		for (const ModelParts::Port &port : partsOf(model).outputs)
			add(outputs, port, Role::Output);
	}

	void run(const RunOptions &options, const Progress *progress)
	{
		const Progress *outer = std::exchange(Watch::progress, progress);

		try {
			for (const LoadedTensor &input : inputs)
				contentsOf(input).await(Access::Read);

			bindOutputs(bindInputs());
			jobs_.run(options);
		} catch (...) {
			Watch::progress = outer;
			spoilOutputs();
		}
		Watch::progress = outer;
		forEachOutput([](Contents &contents) {
			contents.running.reset();
			contents.failure.reset();
			contents.writer.reset();
		});
	}

	Fence start(const RunOptions &options)
	{
		std::vector<Fence> started;

		try {
			const std::vector<Fence> after = withWriters(options.after);

			bindOutputs(bindInputs());
			jobs_.start({ options.timeout, after }, started);
			return note(started);
		} catch (...) {
			if (!started.empty())
				note(started);
			spoilOutputs();
		}
	}

	const Model model;
	std::vector<LoadedTensor> inputs;
	std::vector<LoadedTensor> outputs;

private:
	static Contents &contentsOf(const LoadedTensor &tensor) { return *implOf(tensor).contents; }

	template <typename Change>
	void forEachOutput(Change change) const
	{
		const ForkGuard whole;

		for (const LoadedTensor &output : outputs) {
			const std::lock_guard guard(contentsOf(output).lock);
			change(contentsOf(output));
		}
	}

	/// Adds the started runs that are to write the inputs, or waits for those beyond the limit.
	std::vector<Fence> withWriters(std::span<const Fence> given) const
	{
		std::vector<Fence> after(given.begin(), given.end());

		for (const LoadedTensor &input : inputs) {
			Contents &contents = contentsOf(input);

			if (after.size() >= jobs_.device().limits().syncs)
				contents.await(Access::Read);
			requireResult(input);

			const auto same = [&](const Fence &fence) {
				return &implOf(fence) == &implOf(*contents.writer);
			};
			const std::lock_guard guard(contents.lock);
			if (contents.writer && std::ranges::none_of(after, same))
				after.push_back(*contents.writer);
		}
		return after;
	}

	void requireResult(const LoadedTensor &input) const
	{
		const std::optional<Error> cause = contentsOf(input).whyNoResult();

		// The message of another cancellation would grow along a chain of them.
		if (cause)
			fail(ECANCELED, "{} holds no result, so the model did not run{}",
			     implOf(input).describe(),
			     cause->code() == ECANCELED ? "" : std::string(": ") + cause->what());
	}

	/// Returns whether all are finite.
	bool bindInputs()
	{
		bool finite = true;

		for (const LoadedTensor &input : inputs) {
			Contents &contents = contentsOf(input);

			requireResult(input);
			const std::lock_guard guard(contents.lock);
			jobs_.bind(implOf(input).port.placement.buffer, contents.buffer);
			finite = finite && contents.finite;
		}
		return finite;
	}

	void bindOutputs(bool finite)
	{
		for (const LoadedTensor &output : outputs) {
			Contents &contents = contentsOf(output);
			const std::lock_guard guard(contents.lock);

			if (contents.spare)
				std::swap(contents.buffer, *contents.spare);
			contents.running = forkCount();
			contents.finite = finite;
			contents.padded = false;
			jobs_.bind(implOf(output).port.placement.buffer, contents.buffer);
		}
	}

	Fence note(const std::vector<Fence> &started) const
	{
		auto fence = Handles::wrap<Fence>(std::make_shared<ChainFence>(started));

		for (const LoadedTensor &input : inputs) {
			Contents &contents = contentsOf(input);
			const std::lock_guard guard(contents.lock);

			std::erase_if(contents.readers,
				      [](const Fence &old) { return old.done(); });
			contents.readers.push_back(fence);
		}
		forEachOutput([&](Contents &contents) {
			contents.running.reset();
			contents.failure.reset();
			contents.writer = fence;
		});
		return fence;
	}

	/// However a run fails, the outputs no longer hold the result of the run before.
	[[noreturn]] void spoilOutputs() const
	{
		const auto spoil = [&](const Error &error) {
			forEachOutput([&](Contents &contents) {
				contents.running.reset();
				contents.failure = error;
			});
			return error;
		};

		try {
			throw;
		} catch (const Error &error) {
			throw spoil(error);
		} catch (const std::bad_alloc &) {
			throw spoil({ ENOMEM, model.name() + ": out of memory" });
		} catch (...) {
			spoil({ ECANCELED, model.name() + ": the run was stopped" });
			throw;
		}
	}

	const std::shared_ptr<const Watch> watch_;
	ModelJobs jobs_;
};

LoadedModel Device::load(const Model &model) const
{
	if (info().generation)
		model.requireGeneration(*info().generation);
	refuseFailedForms(model, info());
	return Handles::wrap<LoadedModel>(std::make_unique<LoadedModelImpl>(*this, model));
}

LoadedModel::LoadedModel(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}

LoadedModel::LoadedModel(LoadedModel &&other) noexcept = default;
LoadedModel &LoadedModel::operator=(LoadedModel &&other) noexcept = default;
LoadedModel::~LoadedModel() = default;

const Model &LoadedModel::model() const
{
	return impl_->model;
}

std::span<LoadedTensor> LoadedModel::inputs()
{
	return impl_->inputs;
}

std::span<LoadedTensor> LoadedModel::outputs()
{
	return impl_->outputs;
}

LoadedTensor &LoadedModel::input(size_t index)
{
	return findTensor(model().name(), inputs(), "input", index);
}

LoadedTensor &LoadedModel::input(std::string_view name)
{
	return findTensor(model().name(), inputs(), "input", name);
}

LoadedTensor &LoadedModel::output(size_t index)
{
	return findTensor(model().name(), outputs(), "output", index);
}

LoadedTensor &LoadedModel::output(std::string_view name)
{
	return findTensor(model().name(), outputs(), "output", name);
}

void LoadedModel::run(const RunOptions &options)
{
	impl_->run(options, nullptr);
}

void LoadedModel::run(const RunOptions &options, const Progress &progress)
{
	impl_->run(options, &progress);
}

Fence LoadedModel::start(const RunOptions &options)
{
	return impl_->start(options);
}

} // namespace ane
