<?php
/* SPDX-License-Identifier: Apache-2.0 */
// The remote service that /rates calls.
usleep(120000);
echo '{"eur": 1}';
