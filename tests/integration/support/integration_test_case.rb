require 'fileutils'
require 'json'
require 'open3'
require 'timeout'
require 'tmpdir'
require 'zlib'
require_relative 'rubies'
require_relative 'skips'
require_relative 'target'

# A fresh machine has no locale, and what the tests read is UTF-8 all the same.
Encoding.default_external = Encoding::UTF_8
ARGV.push('--name', "/_on_#{Rubies::NEWEST_NAME}/") if ENV['MEMPROF_NEWEST_ONLY']

# Gives each test a folder and a state folder of its own, and ends what it started.
class IntegrationTestCase < Minitest::Test
  ROOT = File.expand_path('../../..', __dir__)
  MEMPROF = ENV.fetch('MEMPROF') { File.join(ROOT, 'build/memprof') }
  TARGETS = File.join(ROOT, 'tests/targets')
  ONE_CPU = ['taskset', '--cpu-list', File.read('/proc/self/status')[/^Cpus_allowed_list:.*?(\d+)$/, 1]].freeze

  Result = Struct.new(:out, :err, :status)

  # Defines the test once for each Ruby, which the block receives.
  def self.on_rubies(name, rubies = Rubies::ALL, &body)
    define_method("test_#{name}") { skip Skips::NO_RUBY } if rubies.empty?
    rubies.each { |ruby| define_method("test_#{name}_on_#{ruby.name}") { instance_exec(ruby, &body) } }
  end

  attr_reader :folder

  def setup
    @folder = Dir.mktmpdir('memprof-test-')
    @targets = []
  end

  def teardown
    @targets.each(&:kill)
    # A keeper saves once more when its target dies.
    wait_until('the keepers have ended') { keepers.empty? }
    assert_empty Dir.glob("#{folder}/sanitizer.*").map { File.read(_1) }.join
  ensure
    FileUtils.rm_rf(folder)
  end

  def state_folder = File.join(folder, 'state')

  def start(command, ready: true, **options)
    target = Target.new(command, **options)
    @targets << target
    assert_equal 'ready', target.read_line if ready
    target
  end

  # `script` is relative to tests/targets.
  def start_ruby(script, *arguments, ruby: Rubies::DEBIAN, **options)
    start([*ruby.command, File.expand_path(script, TARGETS), *arguments.map(&:to_s)], **options)
  end

  # `through` is a command to run it under, and `program` a copy of it.
  def memprof(*arguments, env: {}, through: [], program: MEMPROF, **options)
    env = { **memprof_env, **env }
    deadline = ['timeout', '--signal=KILL', '--foreground', Target::TIMEOUT.to_s]
    Result.new(*Open3.capture3(env, *deadline, *through, program, *arguments.map(&:to_s), **options))
  end

  # For every memprof that a test starts, however it does.
  def memprof_env = { 'MEMPROF_HOME' => state_folder, 'DEBUGINFOD_URLS' => nil, **sanitizer_options }

  # A keeper has no standard error, so reports go to files, which fail the test when it ends.
  def sanitizer_options
    %w[ASAN_OPTIONS UBSAN_OPTIONS].to_h { [_1, "#{ENV.fetch(_1, '')}:log_path=#{folder}/sanitizer:exitcode=99"] }
  end

  def memprof!(*arguments, **options)
    result = memprof(*arguments, **options)
    assert result.status.success?, "memprof #{arguments.join(' ')}: #{result.status}\n#{result.err}"
    result
  end

  def json(*arguments, **options) = JSON.parse(memprof!(*arguments, '--format', 'json', **options).out)

  def report(*arguments, **options) = json('report', *arguments, **options)

  # The number of the line in a target that ends with the comment "# @mark".
  def line_of(script, mark)
    index = File.readlines(File.expand_path(script, TARGETS)).index { _1.chomp.end_with?("# @#{mark}") }
    (index or flunk "#{script} has no mark #{mark}") + 1
  end

  # The row for one class at a marked line, or nil.
  def site(report, script, mark, class_name)
    key = [File.expand_path(script, TARGETS), line_of(script, mark), class_name]
    report['sites'].find { _1.values_at('file', 'line', 'class') == key }
  end

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  # For a state that announces itself in no other way.
  def wait_until(what)
    deadline = now + Target::TIMEOUT
    until (value = yield)
      flunk "timed out waiting until #{what}" if now > deadline
      sleep 0.005
    end
    value
  end

  def await_idle(target) = wait_until('the target is idle') { File.read("/proc/#{target.pid}/stat").match?(/\) S /) }

  # The pids of the keepers that this test's commands started.
  def keepers
    Dir.glob('/proc/[0-9]*').filter_map do |path|
      next unless File.binread("#{path}/cmdline").start_with?("memprof\0keeper\0")

      File.basename(path).to_i if File.binread("#{path}/environ").include?("=#{folder}/")
    rescue SystemCallError
      nil
    end
  end

  # The bytes of every mapped file that the process cannot write to: its code, and a read-only GOT.
  def read_only_image(pid)
    File.open("/proc/#{pid}/mem", 'rb') do |memory|
      File.readlines("/proc/#{pid}/maps").filter_map do |line|
        range, mode, _, _, inode = line.split
        next unless inode != '0' && mode.match?(/\Ar-.p/)

        from, to = range.split('-').map(&:hex)
        [line, Zlib.crc32(memory.pread(to - from, from))]
      end.to_h
    end
  end
end
