/* SPDX-License-Identifier: Apache-2.0 */
/* Stands in for the generated table under --disable-dashboard. */
#include "mod_xprof/assets.h"

const xp_asset_t xp_assets[1];
const size_t xp_asset_count = 0;
