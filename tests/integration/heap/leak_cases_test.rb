require_relative '../support/integration_test_case'

# The programs mostly sleep, so many are watched at once.
Minitest.parallel_executor = Minitest::Parallel::Executor.new(18)

# Runs `leaks` on models of public leak reports, and on programs that only look as if they leak.
# Each row of tests/targets/leak_cases/expected.json is a test:
#
#   expect          holder: growing, and the pattern in `holder` matches one of the first three rows
#                   none: steady, with no finding. Anything else is the kind of a finding.
#   cause_on_stack  the line marked @cause is a frame of that row's first store, or of the finding
#   seconds         how long to watch. A cache needs twice the time it takes to fill, and a queue three cycles.
#   sample          the interval of a recording that it already has, as under `memprof watch`
#   ruby            the Ruby's name, if it is not Debian's
#   fixed_in        the series of Ruby from which the program does not leak, so that `none` is expected
class LeakCasesTest < IntegrationTestCase
  Case = Struct.new(:name, :expect, :holder, :cause_on_stack, :seconds, :sample, :ruby, :fixed_in, keyword_init: true) do
    def script = File.join(TARGETS, "leak_cases/#{name}.rb")
  end

  DEFAULTS = { seconds: 15, ruby: Rubies::DEBIAN.name }.freeze
  MAX_SECONDS_WITHOUT_MATRIX = 25
  CASES = JSON.load_file(File.join(TARGETS, 'leak_cases/expected.json'), symbolize_names: true)
              .to_h { ["test_#{_1[:name]}#{'_sampled' if _1[:sample]}", Case.new(**DEFAULTS, **_1)] }.freeze
  # They start one at a time, since `leaks` takes fewer snapshots if its first was slow.
  STARTING = Mutex.new

  parallelize_me!

  # The longest start first, so that none runs alone at the end.
  def self.runnable_methods = super.sort_by { -CASES.fetch(_1).seconds }

  CASES.each do |test, example|
    ruby = Rubies::ALL.find { _1.name == example.ruby }
    next unless ENV['MEMPROF_RUBIES'] || (ruby && example.seconds <= MAX_SECONDS_WITHOUT_MATRIX)

    example.expect = 'none' if example.fixed_in&.<=(ruby.series)
    define_method(test) { check(example, leaks_of(example, ruby)) }
  end

  private

  def leaks_of(example, ruby)
    out, err, waiter = STARTING.synchronize do
      target = start_ruby(example.script, ruby:)
      memprof!('attach', target.pid, '--sample', example.sample) if example.sample
      begin_watching(target, example.seconds)
    end
    leaks = out.read
    assert_predicate waiter.value, :success?, err.read
    JSON.parse(leaks)
  ensure
    [out, err].compact.each(&:close)
  end

  # Returns once memprof has taken its first snapshot and says that it waits, or has failed.
  def begin_watching(target, seconds)
    command = ['timeout', '--signal=KILL', '--foreground', seconds + Target::TIMEOUT,
               MEMPROF, 'leaks', target.pid, '--duration', "#{seconds}s", '--format', 'json']
    input, out, err, waiter = Open3.popen3(memprof_env, *command.map(&:to_s))
    input.close
    err.wait_readable
    [out, err, waiter]
  end

  def check(example, leaks)
    shown = JSON.generate(leaks.slice('verdict', 'growing', 'bounded', 'findings', 'warnings'))
    assert_empty (leaks['growing'] + leaks['bounded']).map { _1['holder'] }.grep(/^\(stack\) → \(Array\)$/), 'a dead copy shows'
    return assert_equal ['steady', []], leaks.values_at('verdict', 'findings'), shown if example.expect == 'none'

    stacks = example.expect == 'holder' ? holder_stacks(example, leaks, shown) : finding_stacks(example, leaks)
    refute_empty stacks, "no #{example.holder || example.expect} in #{shown}"
    return unless example.cause_on_stack

    cause = [example.script, line_of(example.script, 'cause')]
    assert_includes stacks.flatten.map { _1.values_at('file', 'line') }, cause, shown
  end

  def holder_stacks(example, leaks, shown)
    assert_equal 'growing', leaks['verdict'], shown
    rows = leaks['growing'].first(3).select { _1.values_at('holder', 'owner').grep(/#{example.holder}/).any? }
    # Samples may not tell which of two lines that store into a class adds the method.
    rows.map { |row| row['stores'].first(example.sample ? 2 : 1).flat_map { _1['frames'] } }
  end

  def finding_stacks(example, leaks) = leaks.fetch('findings').select { _1['kind'] == example.expect }.map { _1['frames'] }
end
