require_relative '../support/native'

# How many bytes --native charges, and to whom.
class NativeBytesTest < IntegrationTestCase
  include Native

  def assert_finds_the_leak(target)
    target.ask("require #{extension.inspect}; Importer.new.leak_slowly(1000)")
    rows = native_rows(target.pid)
    c_frame, *, ruby_frame = rows.first['frames'].first(4)
    assert_equal ['leak_one', File.join(TARGETS, EXTENSION), c_line(:leak), extension],
                 c_frame.values_at('method', 'file', 'line', 'module')
    assert_equal({ 'method' => 'block in Importer#leak_slowly', 'file' => File.join(TARGETS, DRIVER),
                   'line' => line_of(DRIVER, :leak) }, ruby_frame)
    assert_in_epsilon 10_000_000, rows.first['retained_bytes'], 0.1
    assert_in_epsilon 300_000_000, bytes_with(rows, 'churn_one', 'allocated_bytes'), 0.03
    assert_equal 0, bytes_with(rows, 'churn_one')
  end

  on_rubies :a_leak_in_an_extension_loaded_after_attach, WITH_EXTENSIONS do |ruby|
    assert_finds_the_leak start_sampled(ruby, loaded: false)
  end

  def test_a_leak_under_jemalloc_whose_own_mappings_are_not_counted
    target = start_sampled(Rubies::DEBIAN, loaded: false, env: { 'LD_PRELOAD' => JEMALLOC })
    assert_finds_the_leak target
    assert_empty native_rows(target.pid).flat_map { _1['frames'] }.select { _1['module']&.include?('jemalloc') }
  end

  def test_the_interval_starts_small_grows_and_starts_again_at_a_reset
    target = start_sampled
    totals = -> { report(target.pid).fetch('native_totals') }
    target.ask('Leaky.leak(2000, 1000)')
    assert_equal 16_384, totals.call['interval_bytes']
    assert_in_epsilon 2_000_000, bytes_with(native_rows(target.pid), 'leak_one'), 0.1
    target.ask('Leaky.churn(500_000, 3000)')
    assert_equal 524_288, totals.call['interval_bytes']
    assert_in_epsilon 1_502_000_000, totals.call['allocated_bytes'], 0.03

    memprof!('reset', target.pid)
    assert_empty native_rows(target.pid)
    target.ask('Leaky.leak(20_000, 1000)')
    assert_operator totals.call['interval_bytes'], :<=, 32_768
    assert_in_epsilon 20_000_000, bytes_with(native_rows(target.pid), 'leak_one'), 0.05
  end

  def test_each_relative_of_malloc_and_mmap
    target = start_sampled(Rubies::DEBIAN, '--trace', 'malloc')
    target.ask('Leaky.every_way(8 * MEGABYTE); Leaky.inlined(MEGABYTE)')
    rows = native_rows(target.pid)
    expected = { 'by_realloc' => [12, 8], 'by_realloc_to_nothing' => [8, 0], 'by_posix_memalign' => [8, 8],
                 'by_aligned_alloc' => [8, 8], 'by_mmap' => [8, 4], 'by_mremap' => [12, 8], 'by_reservation' => [0, 0],
                 'leak_inlined' => [1, 1] }
    assert_equal(expected, expected.keys.to_h do |way|
      [way, %w[allocated_bytes retained_bytes].map { bytes_with(rows, way, _1).fdiv(MEGABYTE) }.map { _1.rationalize }]
    end)
  end

  def test_blocks_that_other_threads_free_are_not_blamed
    target = start_sampled(Rubies::DEBIAN, '--native-interval', '32K')
    target.ask('Leaky.trade_blocks(20_000)')
    rows = native_rows(target.pid)
    assert_in_epsilon 80_000 * (8012 + 1600), bytes_with(rows, 'trade', 'allocated_bytes'), 0.03
    assert_operator bytes_with(rows, 'trade'), :<=, 64 * 32_768
  end

  def test_memory_that_ruby_allocates_and_collects
    target = start_sampled
    target.ask('$kept = Array.new(4) { "x" * MEGABYTE }; 50.times { "y" * MEGABYTE }; GC.start')
    rows = rows_with(native_rows(target.pid), 'String#*')
    assert_in_delta 54, rows.sum { _1['allocated_bytes'] }.fdiv(MEGABYTE), 0.1
    assert_includes 4..6, rows.sum { _1['retained_bytes'] } / MEGABYTE
  end

  def test_full_tables_keep_the_total_and_say_so
    target = start_sampled(Rubies::DEBIAN, '--native-interval', '16', '--max-memory', '16M')
    target.ask('Leaky.leak(20_000, 100)')
    result = report(target.pid)
    assert_equal 2_000_000, bytes_with(result['native'], 'leak_one', 'allocated_bytes')
    assert_operator bytes_with(result['native'], 'leak_one'), :<, 1_000_000
    assert_match(/no room to follow .* from malloc and mmap/, result['warnings'].join)
  end

  def test_run_records_from_the_start_to_the_exit
    output = File.join(folder, 'run.memprof')
    memprof!('run', '--native', '-o', output, '--', *Rubies::DEBIAN.command, '--disable-gems', '-r', extension,
             '-e', 'Leaky.leak(3, 1 << 20)')
    assert_equal 3 * MEGABYTE, row_with(native_rows(output), 'leak_one')['retained_bytes']
  end

  def test_the_text_report
    target = start_sampled
    target.ask('Importer.new.outer(3 * MEGABYTE)')
    row = /^ *~3\.0 MiB +~3\.0 MiB\n +leak_one +\S+leaky\.c:#{c_line(:leak)}\n/
    usual = memprof!('report', target.pid).out
    assert_match row, usual
    assert_match(/^ +and \d+ more frames$/, usual)
    assert_match(/#{row}.*Importer#outer/m, memprof!('report', target.pid, '--native').out)
    assert_match(/;leak;leak_one #{3 * MEGABYTE}$/, memprof!('report', target.pid, '--native', '--format', 'folded').out)
  end

  def test_wrong_options
    target = start_driver(loaded: false)
    { %w[--native-interval 1K] => 'needs --native', %w[--native --native-interval 2G] => 'from 1 to 1G',
      %w[--native --max-memory 4M] => 'at least 16M' }.each do |options, message|
      result = memprof('attach', target.pid, *options)
      assert_equal 2, result.status.exitstatus
      assert_includes result.err, message
    end
    memprof!('attach', target.pid)
    refute_includes report(target.pid), 'native'
    assert_includes memprof('report', target.pid, '--native').err, 'record again with `memprof attach PID --native`'
    assert_equal 2, memprof('report', target.pid, '--native', '--format', 'stats').status.exitstatus
  end
end
