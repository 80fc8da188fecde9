// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The provider with one more entry point, which times it through ONNX Runtime's C interface.
#include "ort.h"

#include <ane/compiler.h>
#include <ane/runtime.h>

#include <random>

#include <fmt/format.h>

namespace ane::ort
{

ANE_ORT_CALL(OrtApi, 7, CreateSession,
	     OrtStatus *(const OrtEnv *, const char *, const OrtSessionOptions *, OrtSession **));
ANE_ORT_CALL(OrtApi, 49, CreateTensorWithDataAsOrtValue,
	     OrtStatus *(const OrtMemoryInfo *, void *, size_t, const int64_t *, size_t,
			 ONNXTensorElementDataType, OrtValue **));
ANE_ORT_CALL(OrtApi, 69, CreateCpuMemoryInfo, OrtStatus *(int, int, OrtMemoryInfo **));
ANE_ORT_CALL(OrtApi, 130, AddSessionConfigEntry,
	     OrtStatus *(OrtSessionOptions *, const char *, const char *));
ANE_ORT_CALL(OrtApi, 301, RegisterExecutionProviderLibrary,
	     OrtStatus *(OrtEnv *, const char *, const char *));
ANE_ORT_CALL(OrtApi, 303, GetEpDevices,
	     OrtStatus *(const OrtEnv *, const OrtEpDevice *const **, size_t *));
ANE_ORT_CALL(OrtApi, 304, SessionOptionsAppendExecutionProvider_V2,
	     OrtStatus *(OrtSessionOptions *, OrtEnv *, const OrtEpDevice *const *, size_t,
			 const char *const *, const char *const *, size_t));
ANE_ORT_CALL(OrtApi, 312, EpDevice_EpName, const char *(const OrtEpDevice *));

namespace
{

using Seconds = std::chrono::duration<double>;
using Session = Owned<OrtSession, ReleaseSession>;

bool engineIsFree = false;

/// The best of many turns each, so that a busy machine slows both alike.
template <typename First, typename Second>
std::array<Seconds, 2> race(int turns, First first, Second second)
{
	std::array best = { Seconds::max(), Seconds::max() };
	const auto time = [](auto work, Seconds &least) {
		const auto start = std::chrono::steady_clock::now();
		[[maybe_unused]] const auto result = work();

		least = std::min<Seconds>(least, std::chrono::steady_clock::now() - start);
	};

	while (turns--) {
		time(first, best[0]);
		time(second, best[1]);
	}
	return best;
}

void measure(const char *self, const char *file)
{
	auto *const env = get<OrtEnv *>(CreateEnv, ORT_LOGGING_LEVEL_WARNING, "bench");
	auto *const cpu = get<OrtSessionOptions *>(CreateSessionOptions);
	auto *const engine = get<OrtSessionOptions *>(CreateSessionOptions);
	const OrtEpDevice *const *devices = nullptr;

	RegisterExecutionProviderLibrary(env, "ane", self);
	for (size_t i = 0, count = get<size_t>(GetEpDevices, env, &devices); i < count; i++)
		if (EpDevice_EpName(devices[i]) == std::string_view(providerName))
			SessionOptionsAppendExecutionProvider_V2(engine, env, &devices[i], 1,
								 nullptr, nullptr, 0);
	AddSessionConfigEntry(engine, "session.disable_cpu_ep_fallback", "1");

	const auto open = [&](OrtSessionOptions *options) {
		return Session(get<OrtSession *>(CreateSession, env, file, options));
	};
	const Session session = open(engine);
	const auto starts = race(
		15, [&] { return open(engine); }, [&] { return open(cpu); });
	fmt::print("provider.start.ratio {}\nprovider.start.ms {}\nprovider.start.cpu_ms {}\n",
		   starts[0] / starts[1], starts[0].count() * 1e3, starts[1].count() * 1e3);

	LoadedModel network = Device::open().load(compile(file));
	const Dims &dims = network.input(0).dims();
	const char *const inputName = network.input(0).name().c_str();
	const char *const outputName = network.output(0).name().c_str();
	std::vector<float> pixels(network.input(0).elements());
	std::vector<float> logits(network.output(0).elements());
	std::minstd_rand random(1);

	for (float &pixel : pixels)
		pixel = std::normal_distribution<float>()(random);

	const auto *const input = get<OrtValue *>(
		CreateTensorWithDataAsOrtValue, get<OrtMemoryInfo *>(CreateCpuMemoryInfo, 0, 0),
		pixels.data(), pixels.size() * sizeof(float), dims.data(), dims.size(),
		static_cast<ONNXTensorElementDataType>(DataType::Float32));
	const auto call = [&] {
		ReleaseValue(get<OrtValue *>(Run, session.get(), nullptr, &inputName, &input, 1,
					     &outputName, 1));
		return 0;
	};
	const auto direct = [&] {
		network.input(0).write(pixels);
		network.run();
		network.output(0).read(std::span(logits));
		return 0;
	};

	race(1, call, direct);
	engineIsFree = true;

	const auto calls = race(3000, call, direct);
	fmt::print("provider.call.added {}\nprovider.call.us {}\nprovider.call.direct_us {}\n",
		   (calls[0] / calls[1] - 1) * 100, calls[0].count() * 1e6, calls[1].count() * 1e6);
}

} // namespace

// The linker sends LoadedModel::run() here. Simulating would drown the host's cost.
void realRun(LoadedModel *model,
	     const RunOptions &options) asm("__real__ZN3ane11LoadedModel3runERKNS_10RunOptionsE");
void wrappedRun(LoadedModel *model, const RunOptions &options) asm(
	"__wrap__ZN3ane11LoadedModel3runERKNS_10RunOptionsE");

void wrappedRun(LoadedModel *model, const RunOptions &options)
{
	if (!engineIsFree)
		realRun(model, options);
}

/// An exception ends the process, with its message.
extern "C" ANE_EXPORT void ane_bench_provider(const OrtApiBase *base, const char *self,
					      const char *file)
{
	table<OrtApi> = base->GetApi(apiVersion);
	measure(self, file);
}

} // namespace ane::ort
