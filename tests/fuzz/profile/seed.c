/* Saves a profile with every section, for the fuzzer to start from. */
#include "profile/profile_file.h"
#include "profile_fixtures.h"

int main(int argc, char **argv)
{
    SCOPED(profile) profile = full_sample_profile();
    return argc == 2 && succeeded(profile_save(profile, argv[1])) ? 0 : 1;
}
