require_relative '../support/tracing'

class MallocTest < IntegrationTestCase
  include Tracing

  JEMALLOC = '/usr/lib/x86_64-linux-gnu/libjemalloc.so.2'.freeze
  ROUNDS = 20_000
  SIZES = { 'malloc' => 1001, 'calloc' => 2001, 'realloc' => 3001, 'memalign' => 4001, 'aligned_alloc' => 4992,
            'posix_memalign' => 6001 }.freeze

  def site_at(line) = traced('malloc')['sites'].find { _1.values_at('file', 'line') == ['evaluated.rb', line] }

  # Ruby makes a few calls of its own meanwhile.
  def assert_functions(rounds)
    figures = traced('malloc')
    SIZES.each do |function, size|
      assert_includes rounds..(rounds + 200), figures[function]['calls'], function
      assert_in_epsilon rounds * size, figures[function]['requested'], 0.01, function
    end
    assert_equal [rounds, rounds * 4001], figures['memalign'].values_at('calls', 'requested')
    assert_includes (6 * rounds)..(6 * rounds + 2000), figures['free']['calls']
    figures
  end

  { glibc: {}, jemalloc: { 'LD_PRELOAD' => JEMALLOC } }.each do |name, env|
    define_method("test_calls_and_bytes_with_#{name}") do
      start_evaluator("require '#{extension('native_calls')}'; allocate(1)", env: env)
      trace('malloc')
      execute('GC.disable; 20.times { Object.new }')
      actual = evaluate("\n\nallocate(#{ROUNDS})")
      assert_in_epsilon actual, assert_functions(ROUNDS)['free']['actual'], 0.01
      # The first call from a line makes its method cache.
      assert_in_delta 6 * ROUNDS, site_at(3)['calls'], 3
      assert_in_delta ROUNDS * SIZES.values.sum, site_at(3)['requested'], 1000
      assert_in_delta actual, site_at(3)['actual'], 1000
    end
  end

  # Lazy slots, read-only ones, and none but those for data.
  [%w[-Wl,-z,lazy], %w[-Wl,-z,relro,-z,now], %w[-fno-plt -Wl,--hash-style=sysv]].each do |flags|
    define_method("test_a_later_extension_with_#{flags.first.scan(/\w+/).last}_slots_on_threads_unknown_to_ruby") do
      start_evaluator
      trace('malloc')
      execute("require '#{extension('native_calls', *flags)}'; GC.start; GC.disable")
      memprof!('reset', target.pid)
      execute("allocate_in_foreign_threads(#{ROUNDS})")
      unattributed = assert_functions(4 * ROUNDS)['sites'].first
      assert_equal '(no Ruby frame)', unattributed['file']
      assert_operator unattributed['calls'], :>=, 24 * ROUNDS
    end
  end

  on_rubies(:bytes_by_line_through_threads_and_compaction, Rubies::EACH_BUILD) do |ruby|
    start_evaluator(ruby: ruby)
    trace('malloc')
    execute(<<~RUBY)
      20.times do |round|
        Array.new(5) { Thread.new do
          'x' * 100_000
        end }.each(&:join)
        GC.compact if round % 8 == 1 && GC.respond_to?(:compact)
      end
    RUBY
    assert_in_epsilon 10_000_000, site_at(3)['requested'], 0.02
  end
end
