#pragma once

/* Waits for the host's last snapshot, if it has asked for one. See struct exit_wait. */
void exit_wait(void);
