// SPDX-License-Identifier: GPL-2.0-only OR MIT
// What the library exports: ONNX Runtime's two entry points, and the totals.
#include "provider.h"

#include <ane/version.h>

namespace ane::ort
{

namespace
{

constexpr char vendor[] = "Apple";
/// On PCI.
constexpr uint32_t vendorId = 0x106b;

class Factory : public OrtEpFactory
{
public:
	explicit Factory(const OrtLogger *logger);

private:
	OrtEpDevice *offerDevice();

	const OrtLogger *logger_;
	Owned<OrtHardwareDevice, ReleaseHardwareDevice> hardware_;
};

Factory::Factory(const OrtLogger *logger) : OrtEpFactory{}, logger_(logger)
{
	ort_version_supported = apiVersion;
	GetName = [](const OrtEpFactory *) -> const char * { return providerName; };
	GetVendor = [](const OrtEpFactory *) -> const char * { return "ane"; };
	GetVendorId = [](const OrtEpFactory *) { return vendorId; };
	GetVersion = [](const OrtEpFactory *) -> const char * { return ane::version(); };
	GetSupportedDevices = [](OrtEpFactory *self, const OrtHardwareDevice *const *, size_t,
				 OrtEpDevice **devices, size_t room, size_t *count) {
		*count = 0;
		return guarded([&] {
			if (room && (devices[0] = static_cast<Factory *>(self)->offerDevice()))
				*count = 1;
		});
	};
	CreateEp = [](OrtEpFactory *, const OrtHardwareDevice *const *,
		      const OrtKeyValuePairs *const *, size_t, const OrtSessionOptions *options,
		      const OrtLogger *sessionLogger, OrtEp **provider) {
		return guarded([&] { *provider = new Provider(Settings(options), sessionLogger); },
			       ORT_INVALID_ARGUMENT);
	};
	ReleaseEp = [](OrtEpFactory *, OrtEp *provider) {
		delete static_cast<Provider *>(provider);
	};

	// Tensors stay in the host's memory. ONNX Runtime calls these all the same.
	CreateAllocator = [](OrtEpFactory *, const OrtMemoryInfo *, const OrtKeyValuePairs *,
			     OrtAllocator **allocator) -> OrtStatus * {
		*allocator = nullptr;
		return nullptr;
	};
	ReleaseAllocator = [](OrtEpFactory *, OrtAllocator *) {};
	CreateDataTransfer = [](OrtEpFactory *, OrtDataTransferImpl **transfer) -> OrtStatus * {
		*transfer = nullptr;
		return nullptr;
	};
	IsStreamAware = [](const OrtEpFactory *) { return false; };
}

/// ONNX Runtime finds no such device by itself, so the factory describes one.
OrtEpDevice *Factory::offerDevice()
{
	DeviceInfo info;

	try {
		info = Device::open().info();
	} catch (const Error &error) {
		log(logger_,
		    error.code() == ENODEV ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_WARNING,
		    error.what());
		return nullptr;
	}

	const Owned<OrtKeyValuePairs, ReleaseKeyValuePairs> facts(
		get<OrtKeyValuePairs *>(CreateKeyValuePairs));
	AddKeyValuePair(facts.get(), "engine", toString(info).c_str());
	if (!hardware_)
		hardware_.reset(get<OrtHardwareDevice *>(CreateHardwareDevice,
							 OrtHardwareDeviceType_NPU, vendorId,
							 info.chip, vendor, facts.get()));
	return get<OrtEpDevice *>(CreateEpDevice, this, hardware_.get(), facts.get(), nullptr);
}

} // namespace

extern "C" ANE_EXPORT OrtStatus *CreateEpFactories(const char *, const OrtApiBase *base,
						   const OrtLogger *logger,
						   OrtEpFactory **factories, size_t room,
						   size_t *count)
{
	const OrtApi *api = base->GetApi(apiVersion);

	// Every version can make a status.
	table<OrtApi> = api ? api : base->GetApi(1);
	*count = 0;
	return guarded([&] {
		if (!api)
			throw Error(ENOSYS,
				    std::string(providerName) +
					    " needs ONNX Runtime 1.24 or later, and this is " +
					    base->GetVersionString());

		const std::string_view version = base->GetVersionString();
		oneOfferOnly = version.starts_with("1.24.") || version.starts_with("1.25.");
		table<OrtEpApi> = GetEpApi();
		table<OrtModelEditorApi> = GetModelEditorApi();
		if (room)
			factories[(*count)++] = new Factory(logger);
	});
}

extern "C" ANE_EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *factory)
{
	delete static_cast<Factory *>(factory);
	return nullptr;
}

/// One of the totals, or 0 past the last.
extern "C" ANE_EXPORT uint64_t ane_ep_statistic(unsigned index)
{
	return index < counters.size() ? counters[index].load() : 0;
}

} // namespace ane::ort
