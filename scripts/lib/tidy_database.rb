# frozen_string_literal: true

# Usage: ruby tidy_database.rb BUILD_DIR OUTPUT_DIR FILE...
#
# Writes a compile_commands.json for clang-tidy with exactly one command for each file: the build's
# own, less the flags that only gcc knows, or a likely one for a file that CMake does not compile.

require 'fileutils'
require 'json'
require 'rbconfig'
require 'shellwords'

class TidyDatabase
  ROOT = File.expand_path('../..', __dir__)
  LIBRARIES = %w[glib-2.0 libelf capstone yaml-0.1 yajl check].freeze

  def initialize(build_dir)
    entries = JSON.parse(File.read(File.join(build_dir, 'compile_commands.json')))
    @built = entries.to_h { |entry| [File.realdirpath(entry['file']), entry] }
    @clang_accepts = Hash.new do |known, flag|
      known[flag] = system('clang', flag, '-fsyntax-only', '-xc', File::NULL, err: File::NULL)
    end
  end

  def entry(path)
    file = File.realpath(path)
    built = @built[file]
    arguments = built ? for_clang(built['command'].shellsplit) : ['cc', *likely_flags, '-c', file]
    # Compiler warnings are the build's business, so -w.
    { directory: built ? built['directory'] : ROOT, file: file, arguments: [*arguments, '-w'] }
  end

  private

  def for_clang(arguments)
    arguments.reject { |argument| argument.match?(/\A-[fm]./) && !@clang_accepts[argument] }
  end

  def likely_flags
    @likely_flags ||= ['-std=gnu11', '-D_GNU_SOURCE', "-I#{ROOT}/lib", "-I#{ROOT}/tests/unit",
                       "-I#{ROOT}/tests/support", "-I#{ROOT}/arch/x86_64", *library_flags, *ruby_flags]
  end

  def library_flags
    IO.popen(['pkg-config', '--cflags', *LIBRARIES], &:read).shellsplit
      .map { |flag| flag.sub(/\A-I/, '-isystem') }
  end

  def ruby_flags
    RbConfig::CONFIG.values_at('rubyhdrdir', 'rubyarchhdrdir').map { |dir| "-isystem#{dir}" }
  end
end

build_dir, output_dir, *files = ARGV
database = TidyDatabase.new(build_dir)
FileUtils.mkdir_p(output_dir)
File.write(File.join(output_dir, 'compile_commands.json'),
           JSON.pretty_generate(files.map { |file| database.entry(file) }))
