require_relative 'compiling'

# For tests of maps and --native, with tests/targets/native/driver.rb as the process.
module Native
  include Compiling

  DRIVER = 'native/driver.rb'.freeze
  EXTENSION = 'native/leaky.c'.freeze
  MEGABYTE = 1 << 20
  JEMALLOC = '/usr/lib/x86_64-linux-gnu/libjemalloc.so.2'.freeze
  OPTIMISED = %w[-O2 -g -fomit-frame-pointer -shared -fPIC].freeze
  # A miniruby cannot load an extension.
  WITH_EXTENSIONS = Rubies::ALL.reject(&:bare).freeze
  NEWEST = Rubies::OLDEST_AND_NEWEST.reject { _1.series < 300 }.freeze

  class << self
    attr_accessor :extension_bytes
  end

  def extension
    @extension ||= File.join(folder, 'leaky.so').tap do |path|
      Native.extension_bytes ||= File.binread(compile('leaky.so', *OPTIMISED, EXTENSION))
      File.binwrite(path, Native.extension_bytes, perm: 0o755)
    end
  end

  def start_driver(ruby = Rubies::DEBIAN, loaded: true, env: {})
    start_ruby(DRIVER, *(extension if loaded && !ruby.bare), ruby: ruby, env: { 'RUBYOPT' => '--disable-gems', **env })
  end

  def start_sampled(ruby = Rubies::DEBIAN, *options, **driver_options)
    start_driver(ruby, **driver_options).tap { memprof!('attach', _1.pid, '--native', *options) }
  end

  def value(target, code) = JSON.parse(target.ask(code))

  def native_rows(subject, *options, **keywords) = report(subject, '--native', *options, **keywords).fetch('native')

  def methods_of(row) = row['frames'].map { _1['method'] }

  def rows_with(rows, method) = rows.select { methods_of(_1).include?(method) }

  def row_with(rows, method)
    rows_with(rows, method).first or flunk "no stack has #{method}: #{rows.first(3).map { methods_of(_1) }}"
  end

  def bytes_with(rows, method, key = 'retained_bytes') = rows_with(rows, method).sum { _1[key] }

  def c_line(mark, source = EXTENSION)
    File.readlines(File.join(IntegrationTestCase::TARGETS, source)).index { _1.include?("/* @#{mark} */") } + 1
  end

  def maps(target, *arguments) = json('maps', target.pid, *arguments)

  def hex(address) = format('0x%x', address)

  # gdb's frames, now or, with a block to get it there, when the target next asks malloc for `size`.
  def gdb_frames(target, size = nil)
    commands = ['set backtrace past-main on', 'set debuginfod enabled off']
    commands += ["break *malloc if $rdi == #{size}", 'python print("armed", flush=True)', 'continue'] if size
    gdb = start(['gdb', '-nx', '-batch', '-p', target.pid.to_s, *commands.flat_map { ['-ex', _1] },
                 '-x', File.join(IntegrationTestCase::TARGETS, 'native/backtrace.py')], ready: false, err: File::NULL)
    until (line = gdb.read_line).start_with?('frames ')
      yield if line == 'armed'
    end
    gdb.output.read
    JSON.parse(line.delete_prefix('frames '))
  end

  # Where nothing has a name for a frame, its address must be the same.
  def assert_frames_as_gdb(expected, frames, modules)
    bases = modules.to_h { [File.basename(_1['path']), _1['base'].hex] }
    assert_equal expected.size, frames.size, "gdb: #{expected.map { _1['name'] }}\n#{frames.map { _1['method'] }}"
    expected.zip(frames) do |theirs, ours|
      if (unnamed = ours['method'].match(/\A(.+)\+(0x\h+)\z/))
        assert_equal theirs['pc'], bases.fetch(unnamed[1]) + unnamed[2].hex, ours
      else
        # gdb prefers glibc's internal aliases.
        assert_match(/\A(__GI_)?_*(libc_)?#{Regexp.escape(ours['method'].sub(/\A_+(libc_)?/, ''))}/, theirs['name'])
        next if theirs['line'] == ours['line'].to_i

        # gdb gives the last line that began a statement, and addr2line that of the call itself.
        call = hex(theirs['pc'] - 1 - bases.fetch(File.basename(ours['module'])))
        assert_includes `addr2line -i -e #{ours['module']} #{call}`.scan(/:(\d+)/).flatten, ours['line'].to_s, ours
      end
    end
  end
end
