// NVML, for GPUs that share one PCIe switch. FAKE_BRIDGE adds NVLinks between GPUs 0 and 1.
// A GPU's handle is its number plus one.
#include "fake.h"

enum { INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, ONE_SWITCH = 10, BRIDGE_LINKS = 12 };

struct pci_info {
  char legacy_id[16];
  unsigned domain, bus, device, device_id, subsystem_id;
  char id[32];
};

int bridged(int gpu) { return getenv("FAKE_BRIDGE") && gpu < 2; }

int nvmlInit_v2(void) { return getenv("FAKE_NO_NVML") ? NOT_SUPPORTED : 0; }
const char *nvmlErrorString(int code) { return "Not Supported"; }

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, intptr_t *handle) {
  unsigned domain, bus, device, function;
  if (sscanf(id, "%x:%x:%x.%x", &domain, &bus, &device, &function) != 4) return INVALID_ARGUMENT;
  *handle = bus + 1;
  return 0;
}

int nvmlDeviceGetTopologyCommonAncestor(intptr_t a, intptr_t b, int *ancestor) {
  *ancestor = ONE_SWITCH;
  return 0;
}

int nvmlDeviceGetNvLinkState(intptr_t handle, unsigned link, int *active) {
  if (link >= BRIDGE_LINKS) return INVALID_ARGUMENT;
  *active = bridged(handle - 1);
  return 0;
}

int nvmlDeviceGetNvLinkRemotePciInfo_v2(intptr_t handle, unsigned link, struct pci_info *remote) {
  *remote = (struct pci_info){.bus = 1 - (handle - 1)};
  return 0;
}
