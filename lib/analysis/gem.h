#pragma once

#define GEM_STDLIB "(stdlib)"
#define GEM_APP "(app)"

/*
 * The name of the gem that a source file belongs to, GEM_STDLIB or GEM_APP. It goes by the path
 * alone, since the profile may come from another machine. The caller frees the result.
 */
char *gem_of_path(const char *path);
/*
 * The end of `path`, from the gem's own folder or from "ruby/VERSION", as in
 * "rack-3.1.8/lib/rack.rb". An application's path stays whole.
 */
const char *path_shortened(const char *path);
