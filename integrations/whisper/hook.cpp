// SPDX-License-Identifier: GPL-2.0-only OR MIT
// The functions that take the place of whisper.cpp's own when this library is preloaded.
//
// whisper.cpp does not tell its hook which model it has loaded. But it reads every model, from a
// file or from memory, through one loader, so the encoder is made from the bytes that it read.
#include <ane/export.h>

#include <cstdlib>
#include <utility>

#include <unistd.h>

#include "encoder.h"
#include "report.h"

namespace ane::whisper
{
namespace
{

using SharedEncoder = std::shared_ptr<Encoder>;

/// whisper.cpp's live models.
class Encoders
{
public:
	/// Never destroyed, since a program may free its models from its own destructors.
	static Encoders &all()
	{
		static Encoders &encoders = *new Encoders;

		return encoders;
	}

	void set(const Context *context, SharedEncoder encoder)
	{
		const std::lock_guard lock(mutex_);

		if (encoder)
			encoders_[context] = std::move(encoder);
		else
			encoders_.erase(context);
	}

	SharedEncoder of(const Context *context)
	{
		const std::lock_guard lock(mutex_);
		const auto found = encoders_.find(context);

		return found == encoders_.end() ? nullptr : found->second;
	}

private:
	std::mutex mutex_;
	std::map<const Context *, SharedEncoder> encoders_;
};

/// The model whose state this thread is making, until the hook has taken it.
thread_local const Context *pending;

void witness()
{
	if (const char *folder = secure_getenv(witnessVariable))
		rmdir(folder);
}

/// Other threads are still at work, so no destructor may run.
[[noreturn]] void die(const std::string &cause)
{
	say(cause);
	std::fflush(stdout);
	_exit(EXIT_FAILURE);
}

const Library &real()
try {
	witness();
	return library();
} catch (const std::exception &error) {
	die(error.what());
}

/// A loader that shows the reader whatever another one gives.
struct Tap {
	Loader &source;
	GgmlReader reader{};

	static size_t read(void *self, void *output, size_t size)
	{
		Tap &tap = *static_cast<Tap *>(self);
		const size_t got = tap.source.read(tap.source.context, output, size);

		tap.reader.feed({ static_cast<const std::byte *>(output), std::min(got, size) });
		return got;
	}

	static bool eof(void *self)
	{
		const Loader &loader = static_cast<Tap *>(self)->source;

		return loader.eof(loader.context);
	}

	static void close(void *self)
	{
		const Loader &loader = static_cast<Tap *>(self)->source;

		loader.close(loader.context);
	}
};

} // namespace

extern "C" {

ANE_EXPORT Context *whisper_init_with_params_no_state(Loader *loader, ContextParameters parameters)
{
	Tap tap{ *loader };
	Loader tapped{ &tap, Tap::read, Tap::eof, Tap::close };
	Context *context = real().load(&tapped, parameters);

	try {
		if (context)
			Encoders::all().set(context,
					    std::make_shared<Encoder>(tap.reader.finish()));
		return context;
	} catch (const std::exception &error) {
		say(error.what());
		real().free(context);
		return nullptr;
	}
}

ANE_EXPORT void whisper_free(Context *context)
{
	Encoders::all().set(context, nullptr);
	real().free(context);
}

ANE_EXPORT State *whisper_init_state(Context *context)
{
	pending = context;
	State *state = real().makeState(context);

	if (std::exchange(pending, nullptr) && state)
		die("whisper.cpp did not call the hook, and would have used the CPU. The program "
		    "must keep ANEFORGE_ENCODER in its environment");
	return state;
}

/// Null would mean failure, but whisper.cpp 1.9.5 crashes as it cleans up after that.
ANE_EXPORT SharedEncoder *whisper_aneforge_init(const char *)
{
	witness();
	if (SharedEncoder encoder = Encoders::all().of(std::exchange(pending, nullptr)))
		return new SharedEncoder(std::move(encoder));
	die("can't tell which model whisper.cpp has loaded. A program that finds functions with "
	    "dlsym() must load it with whisper_init_from_file_with_params() or its like for "
	    "buffers");
}

/// It has no way to report an error, and whisper.cpp would decode whatever the features hold.
ANE_EXPORT void whisper_aneforge_encode(SharedEncoder *encoder, int64_t frames, int64_t bins,
					const float *mel, float *features)
try {
	(*encoder)->encode(frames, bins, mel, features);
} catch (const std::exception &error) {
	die(std::string("the encoder failed: ") + error.what());
}

ANE_EXPORT void whisper_aneforge_free(SharedEncoder *encoder)
{
	delete encoder;
}

} // extern "C"

} // namespace ane::whisper
