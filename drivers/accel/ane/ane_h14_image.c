// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The firmware file: checking it, and staging a copy as the boot loader would.
 * Its hash fixes its layout, so there is no parser.
 */

#include <crypto/sha2.h>
#include <linux/bitfield.h>
#include <linux/firmware.h>
#include <linux/hex.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/random.h>
#include <linux/unaligned.h>

#include "ane_h14_image.h"
#include "ane_h14_regs.h"
#include "ane_mapping.h"

#define H14_SELENE_NAME		"apple/ane/t602x_ane0_fw_selene_rc4x.macho"
#define H14_BIA_NAME		"apple/ane/h14_ane_fw_bia_j4xx.macho"

/* The release that the images come from, and the only boot stub that they have met. */
#define H14_MACOS_VERSION	"13.5"

/* The code and the data follow each other, in the file as in memory. */
#define H14_FILE_HEADER_SIZE	0x4000
#define H14_DATA_FILE_SIZE	0x3e8000

#define H14_PATCH_DATA_BASE	0x423c
#define H14_RECORD_HEADER_SIZE	8
#define H14_TAG_STACK_GUARD	0x53544b47
#define H14_TAG_SOC		0x534f435f
#define H14_TAG_REVISION	0x534f4352
#define H14_TAG_CORE		0x43704164
#define H14_TAG_WRAPPER		0x57724164

#define H14_REVISION_MINOR	GENMASK(2, 0)
#define H14_REVISION_MAJOR_LOW	GENMASK(5, 4)
#define H14_REVISION_MAJOR_HIGH	BIT(6)
#define H14_REVISION_B0		0x10

static char *ane_h14_sha256;
module_param_named_unsafe(firmware_sha256, ane_h14_sha256, charp, 0444);
MODULE_PARM_DESC(firmware_sha256,
		 "M2: accept the firmware with this SHA-256, under any boot stub (taints)");

MODULE_FIRMWARE(H14_SELENE_NAME);
MODULE_FIRMWARE(H14_BIA_NAME);

const struct ane_h14_image ane_h14_selene = {
	.name = H14_SELENE_NAME,
	.sha256 = "a9c4b771294a6b115624d9480a6248d0899a1681a575e865070b87a3248427bc",
	.size = 0x4c5b28,
	.text_size = 0xc4000,
	.stack_guard = 0xca848,
	.soc = 0xca9b3,
	.tunables = 0xdcd78,
};

const struct ane_h14_image ane_h14_bia = {
	.name = H14_BIA_NAME,
	.sha256 = "af587dfa96b1e01d2b2e0f9f776e5dbefebb44c7968b86fff7d2b19c4cbef0dd",
	.size = 0x4b5b38,
	.text_size = 0xb4000,
	.stack_guard = 0xba688,
	.soc = 0xba7f3,
	.tunables = 0xccbb8,
};

struct h14_tunables {
	u8 header[3];
	u8 count;
	__le32 key;
	struct {
		__le32 offset;
		__le64 mask;
		__le64 value;
	} __packed records[];
} __packed;

#define T602X	(BIT(H14_TUNING_T6021) | BIT(H14_TUNING_T6020))
#define T8112	BIT(H14_TUNING_T8112)
#define ALL	(T602X | T8112)

/* Register settings that the firmware applies. The values are for T6021, T6020 and T8112. */
static const struct {
	u32 tunings;
	u32 offset;
	u64 mask;
	u64 values[H14_TUNING_COUNT];
} ane_h14_tunables[] = {
	{ T602X, 0x150010, 0x3f, { 0x10, 0x10 } },
	{ ALL, 0x051c08, BIT_ULL(28), { BIT_ULL(28), BIT_ULL(28), BIT_ULL(28) } },
	{ ALL, 0x051c18, BIT_ULL(52), { BIT_ULL(52), BIT_ULL(52), BIT_ULL(52) } },
	{ T602X, 0x140020, 0xf00000, { 0x700000, 0x700000 } },
	{ T8112, 0x140020, 0x4000000000f80000, { 0, 0, 0x4000000000780000 } },
	{ ALL, 0x140120, 0x2eff, { 0x2b1, 0x2b1, 0x2b1 } },
	{ ALL, 0x140130, 0x3fff, { 0x18, 0x18, 0x18 } },
	{ ALL, 0x140138, 0x7fff, { 0x64, 0x64, 0x64 } },
	{ ALL, 0x140140, 0x3fff, { 0x2f, 0x18, 0x18 } },
	{ ALL, 0x140148, 0x7fff, { 0xc8, 0x64, 0x64 } },
	{ ALL, 0x140150, 0x3fff, { 0x4f, 0x20, 0x20 } },
	{ ALL, 0x140158, 0x7fff, { 0x14e, 0x86, 0x86 } },
	{ ALL, 0x140160, 0x3fff, { 0x4f, 0x4f, 0x28 } },
	{ ALL, 0x140168, 0x7fff, { 0x14e, 0x14e, 0xa7 } },
	{ ALL, 0x140170, 0x3fff, { 0x18, 0x8, 0x10 } },
	{ ALL, 0x140178, 0x7fff, { 0x64, 0x22, 0x43 } },
	{ ALL, 0x140180, 0x3fff, { 0x28, 0x8, 0x10 } },
	{ ALL, 0x140188, 0x7fff, { 0xa7, 0x22, 0x43 } },
	{ ALL, 0x140190, 0x3fff, { 0x28, 0x18, 0x18 } },
	{ ALL, 0x140198, 0x7fff, { 0xa7, 0x64, 0x64 } },
	{ ALL, 0x1401a0, 0x3fff, { 0x4f, 0x18, 0x28 } },
	{ ALL, 0x1401a8, 0x7fff, { 0x14e, 0x64, 0xa7 } },
	{ ALL, 0x145010, 0x8000c, { 0xc, 0xc, 0x8000c } },
	{ ALL, 0x14a008, 0xff0ffff, { 0x2520, 0x2520, 0x2520 } },
	{ ALL, 0x14a010, 0xff0ffff, { 0x2002520, 0x1002520, 0x3002520 } },
};

static bool ane_h14_hash_is(const u8 *digest, const char *hex)
{
	u8 wanted[SHA256_DIGEST_SIZE];

	return hex && strlen(hex) == 2 * sizeof(wanted) && !hex2bin(wanted, hex, sizeof(wanted)) &&
	       !memcmp(digest, wanted, sizeof(wanted));
}

/* Returns what is wrong with the file, or NULL. */
static const char *ane_h14_image_judge(const struct ane_h14_image *image,
				       const struct firmware *file)
{
	struct device_node *chosen __free(device_node) = of_find_node_by_path("/chosen");
	const char *stub = H14_MACOS_VERSION;
	u8 digest[SHA256_DIGEST_SIZE];

	if (file->size != image->size)
		return "has the wrong size";

	sha256(file->data, file->size, digest);
	if (ane_h14_hash_is(digest, ane_h14_sha256))
		return NULL;
	if (!ane_h14_hash_is(digest, image->sha256))
		return "is not that of macOS " H14_MACOS_VERSION;

	of_property_read_string(chosen, "asahi,os-fw-version", &stub);
	if (strcmp(stub, H14_MACOS_VERSION))
		return "is untested under this machine's boot stub, and needs firmware_sha256";

	return NULL;
}

int ane_h14_image_load(struct ane_h14 *h14)
{
	const struct ane_h14_image *image = h14->soc->image;
	struct device *dev = h14->ane->dev;
	const struct firmware *file;
	const char *fault;
	int ret;

	ret = request_firmware_direct(&file, image->name, dev);
	if (ret == -ENOENT) {
		dev_notice_ratelimited(dev, "%s is missing: run anectl firmware\n", image->name);
		return -ENOPKG;
	}
	if (ret)
		return ret;

	fault = ane_h14_image_judge(image, file);
	if (fault) {
		dev_notice_ratelimited(dev, "%s %s\n", image->name, fault);
		release_firmware(file);
		return -EKEYREJECTED;
	}

	h14->file = file;
	return 0;
}

static u32 ane_h14_revision(struct ane_h14 *h14)
{
	u32 word0, word1;

	if (!h14->fuse)
		return h14->soc->revision;

	word0 = readl(h14->fuse + FUSE_WORD0);
	word1 = readl(h14->fuse + FUSE_WORD1);

	return FIELD_PREP(H14_REVISION_MINOR, FIELD_GET(FUSE_WORD0_MINOR, word0)) |
	       FIELD_PREP(H14_REVISION_MAJOR_LOW, FIELD_GET(FUSE_WORD0_MAJOR_LOW, word0)) |
	       FIELD_PREP(H14_REVISION_MAJOR_HIGH, FIELD_GET(FUSE_WORD1_MAJOR_HIGH, word1));
}

/* Fills in the record at @record and steps past it, if it is the expected one. */
static bool ane_h14_patch(u8 **record, u32 tag, u32 size, u64 value)
{
	__le64 bytes = cpu_to_le64(value);

	if (get_unaligned_le32(*record) != tag || get_unaligned_le32(*record + sizeof(tag)) != size)
		return false;

	memcpy(*record + H14_RECORD_HEADER_SIZE, &bytes, size);
	*record += H14_RECORD_HEADER_SIZE + size;
	return true;
}

static void ane_h14_patch_tunables(struct h14_tunables *block, enum ane_h14_tuning tuning,
				   u32 revision)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(ane_h14_tunables); i++) {
		if (!(ane_h14_tunables[i].tunings & BIT(tuning)))
			continue;

		block->records[count].offset = cpu_to_le32(ane_h14_tunables[i].offset);
		block->records[count].mask = cpu_to_le64(ane_h14_tunables[i].mask);
		block->records[count].value = cpu_to_le64(ane_h14_tunables[i].values[tuning]);
		count++;
	}

	block->count = count;
	block->key = cpu_to_le32(revision >= H14_REVISION_B0 ? H14_REVISION_B0 : 0);
}

/* Rebuilds the whole buffer, since a firmware that has run has changed it. */
int ane_h14_image_stage(struct ane_h14 *h14)
{
	const struct ane_h14_image *image = h14->soc->image;
	size_t size = image->text_size + H14_DATA_FILE_SIZE;
	u8 *staged = h14->image->cpu.vaddr;
	u8 *guard = staged + image->stack_guard;
	u8 *record = staged + image->soc;
	u32 revision = ane_h14_revision(h14);

	dev_dbg(h14->ane->dev, "booting t%x, revision %#x\n", h14->ane->soc->chip, revision);

	memcpy_and_pad(staged, H14_IMAGE_BUFFER_SIZE, h14->file->data + H14_FILE_HEADER_SIZE,
		       size, 0);
	put_unaligned_le64(h14->entry + image->text_size, staged + H14_PATCH_DATA_BASE);
	ane_h14_patch_tunables((void *)staged + image->tunables, h14->soc->tuning, revision);

	/* The guard has a zero byte, which stops a string from running over it. */
	if (!ane_h14_patch(&guard, H14_TAG_STACK_GUARD, sizeof(u64), get_random_u64() << 8) ||
	    !ane_h14_patch(&record, H14_TAG_SOC, sizeof(u32), h14->ane->soc->chip) ||
	    !ane_h14_patch(&record, H14_TAG_REVISION, sizeof(u32), revision) ||
	    !ane_h14_patch(&record, H14_TAG_CORE, sizeof(u64), h14->base + ASC_CORE) ||
	    !ane_h14_patch(&record, H14_TAG_WRAPPER, sizeof(u64), h14->base + ASC_WRAPPER)) {
		dev_notice_ratelimited(h14->ane->dev, "%s has an unknown layout\n", image->name);
		return -EKEYREJECTED;
	}

	return 0;
}
