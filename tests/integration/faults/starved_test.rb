require_relative '../support/native'

# On one busy CPU a thread can lose its turn between any two instructions of a hook, for long enough
# that another compacts the heap.
class StarvedTest < IntegrationTestCase
  include Native

  RUNS = Integer(ENV.fetch('MEMPROF_SOAK_STARVED_RUNS', 2))
  FROM_3_1 = WITH_EXTENSIONS.select { _1.series >= 301 }.freeze
  LATEST = FROM_3_1.reject(&:yjit?).max_by(&:series)
  HOOKS = { native: %w[--native], tracers: %w[--trace all], samples: %w[--sample 64] }.freeze

  def assert_survives(ruby, options, *arguments, env: {})
    start([*ONE_CPU, 'sh', '-c', 'while :; do :; done'], ready: false)
    script = File.join(TARGETS, 'native/first_compaction.rb')
    failures = Array.new(RUNS) do
      result = memprof('run', *options, '-o', "#{folder}/run.memprof", '--', *ruby.command, '--disable-gems', script,
                       *arguments, through: ONE_CPU, env: env)
      "#{result.out}#{result.err[0, 2000]}" unless result.status.success? && result.out.include?('survived')
    end.compact
    assert_empty failures.first(1), "#{failures.size} of #{RUNS} targets failed"
  end

  HOOKS.each do |name, options|
    on_rubies "a_first_compaction_under_#{name}", [Rubies::DEBIAN, LATEST].uniq do |ruby|
      assert_survives ruby, options, *('auto' if ruby.series >= 400)
    end

    on_rubies "a_first_compaction_with_m_n_threads_under_#{name}", [LATEST].select { _1.series >= 303 } do |ruby|
      assert_survives ruby, options, 'auto', env: { 'RUBY_MN_THREADS' => '1' }
    end

    on_rubies "a_first_compaction_with_ractors_under_#{name}", [LATEST].select { _1.series >= 400 } do |ruby|
      assert_survives ruby, options, 'ractors'
    end
  end

  def start_locking(ruby)
    library = compile('locked_heap.so', *OPTIMISED, 'native/locked_heap.c')
    start_ruby(DRIVER, library, ruby: ruby, env: { 'RUBYOPT' => '--disable-gems' }).tap do |target|
      memprof!('attach', target.pid, '--native', '--trace', 'all')
      target.ask("eval(\"def release = [1].each { leak_without_gvl }\", binding, 'release.rb', 7); Array.new(99) { [] }; 1")
    end
  end

  on_rubies :no_object_is_read_without_the_gvl, FROM_3_1 do |ruby|
    target = start_locking(ruby)
    assert_equal %w[[1] [1]], [target.ask('release'), target.ask('GC.compact; release')]
    rows = rows_with(native_rows(target.pid), 'leak_while_locked')
    assert_equal 2 * MEGABYTE, rows.sum { _1['retained_bytes'] }
    rows.each { |row| assert_includes row['frames'].map { _1.values_at('method', 'line') }, ['Object#release', 7] }
    site = report(target.pid)['tracers']['malloc']['sites'].find { _1['file'] == 'release.rb' }
    assert_operator site['requested'], :>=, 2 * MEGABYTE
  end

  on_rubies :no_object_is_read_in_a_hook_on_thread_events, FROM_3_1.select { _1.series >= 302 } do |ruby|
    target = start_locking(ruby)
    assert_equal '1', target.ask('leak_on_waking; sleep 0.01; 1')
    assert_equal MEGABYTE, bytes_with(native_rows(target.pid), 'leak_while_locked')
  end
end
