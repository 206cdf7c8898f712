require_relative '../support/compiling'
require_relative '../support/integration_test_case'

# The keeper and `report` may share the target's memory limit, so they must be small beside the tables.
class ReportMemoryTest < IntegrationTestCase
  include Compiling

  CONSTANT = 12 << 20

  { files: [25_000], stacks: [120_000, '--stacks', 'all'] }.each do |load, (steps, *options)|
    define_method("test_tables_full_of_#{load}") do
      target = start_ruby('large_tables.rb', load)
      memprof!('attach', target.pid, *options)
      assert_equal 'done', target.ask(steps)
      summary = report(target.pid, '--top', 1)
      assert_equal(*summary['objects'].values_at('vm_allocated', 'allocated'))
      @tables = summary['recording']['agent_bytes']
      assert_operator @tables, :>, 10 << 20

      [[], %w[--format json], %w[--format yaml], %w[--by gem], %w[--by app]].each { assert_small 'report', target.pid, *_1 }
      assert_small_checkpoint
      assert_small 'detach', target.pid, '-o', saved = File.join(folder, 'saved.memprof')
      assert_small 'report', saved
    end
  end

  private

  # A sanitizer's own memory would be all that was measured.
  def sanitized? = File.binread(MEMPROF).include?('__asan_init')

  def assert_within_bound(bytes, what)
    assert_operator bytes, :<=, (@tables * 2) + CONSTANT, "#{what}, with #{@tables} bytes of tables" unless sanitized?
  end

  def assert_small(*arguments)
    @meter ||= compile('peak_memory', 'peak_memory.c')
    assert_within_bound Integer(memprof!(*arguments, through: [@meter]).err.lines.last), arguments.join(' ')
  end

  # A keeper that is told to quit saves a last checkpoint, whose file then replaces the one before.
  def assert_small_checkpoint
    keeper, = keepers
    peak = 0
    Process.kill(:TERM, keeper)
    wait_until('the keeper has quit') do
      bytes = File.read("/proc/#{keeper}/status")[/^VmHWM:\s*(\d+)/, 1] or next true
      peak = bytes.to_i * 1024
      false
    rescue SystemCallError
      true
    end
    assert_within_bound peak, 'the keeper'
  end
end
