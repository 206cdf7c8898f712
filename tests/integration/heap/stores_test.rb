require_relative '../support/integration_test_case'
require_relative '../support/heap_target'

# `leaks` gives the line that adds to a holder, for each kind of store.
class StoresTest < IntegrationTestCase
  include HeapTarget

  STORES = 'heap/stores.rb'.freeze
  # Each holder, and the mark of the only line that adds to it.
  OBSERVED = {
    'SHOVEL' => :shovel, 'PUSH' => :push, 'CONCAT' => :concat, 'INDEX' => :index, 'UNSHIFT' => :unshift,
    'KEYS' => :keys, 'MERGE' => :merge, 'SET' => :set, 'QUEUE' => :queue, 'NUMBERS' => :numbers,
    'NUMBER_KEYS' => :number_keys, 'OVERWRITTEN' => :overwritten, 'TEXT' => :text, 'IO_TEXT' => :io_text,
    'Constants' => :constant, 'Thread.current[' => :thread_local, 'Thread.current.thread_variables' => :thread_variable
  }.freeze
  # YJIT sets these without saving its position, so then only the method is known.
  VARIABLES = { 'VARIABLE' => [:variable, 'Box#link'], 'WRITER' => [:writer, 'Object#write'],
                'MEMBER' => [:member, 'Object#member'] }.freeze

  def stores_of(leaks, holder)
    row = leaks['growing'].find { _1['holder'].match?(/\A#{Regexp.escape(holder)}(?![A-Z_])/) }
    (row or flunk "no #{holder} in #{by_holder(leaks).keys}")['stores']
  end

  def lines(stores) = stores.map { _1.values_at('evidence', 'app_line') }

  def assert_variables(leaks, ruby)
    VARIABLES.each do |holder, (mark, method)|
      stores = stores_of(leaks, holder)
      line = line_of(STORES, mark)
      if mark == :member && ruby.series < 301 # The writer is a method of its own, at the Struct's line.
        assert_equal [line], stores.map { _1['frames'][1]['line'] }
      elsif ruby.yjit?
        assert_equal ['observed', nil, method], [*lines(stores).first, stores.first['frames'].first['method']]
        assert_equal [line], stores.drop(1).map { _1['app_line'] }, holder
      else
        assert_equal [['observed', line]], lines(stores), holder
      end
    end
  end

  def assert_each_store(ruby, leaks)
    assert_nil leaks['warnings']
    OBSERVED.each do |holder, mark|
      assert_equal [['observed', line_of(STORES, mark)]], lines(stores_of(leaks, holder)), holder
    end
    assert_variables leaks, ruby
    assert_equal [['inferred', line_of(STORES, :global)]], lines(stores_of(leaks, '$global'))
  end

  on_rubies :young_holders, Rubies::GENERATIONS do |ruby|
    target = start_ruby(STORES, ruby:)
    assert_each_store ruby, leaks_during(target.pid) { target.ask('300') }
  end

  on_rubies :old_holders_that_move, Rubies::ALL.reject(&:bare) do |ruby|
    target = start_ruby(STORES, ruby:)
    target.ask('collect')
    assert_each_store ruby, leaks_during(target.pid) { %w[300 compact].each { target.ask(_1) } }
  end

  on_rubies :young_holders_in_another_recording, Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_ruby(STORES, ruby:, env: { 'RUBYOPT' => '--disable-gems' })
    memprof!('attach', target.pid)
    target.ask('renew')
    leaks = leaks_during(target.pid) { target.ask('300') }
    assert_equal [['observed', line_of(STORES, :renewed)]], lines(stores_of(leaks, '$renewed'))
  end

  def test_a_table_whose_values_grow_is_no_cache
    target = start_ruby(script = 'heap/grows_within.rb')
    command = [MEMPROF, 'leaks', target.pid.to_s, '--duration', '9s', '--format', 'json']
    leaks = Open3.popen3(memprof_env, 'timeout', Target::TIMEOUT.to_s, *command) do |_, out, err|
      assert_match(/\AWatching/, err.gets)
      target.ask
      JSON.parse(out.read)
    end
    { 'LISTS' => :list, 'TEXTS' => :text }.each do |holder, mark|
      assert_equal [['observed', line_of(script, mark)]], lines(stores_of(leaks, holder)), holder
    end
  end
end
