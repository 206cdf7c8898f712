require_relative '../support/integration_test_case'
require_relative '../support/process_state'

class PeakTest < IntegrationTestCase
  SCRIPT = 'retention/spikes.rb'.freeze
  MIB = 1 << 20
  RT_SIGTIMEDWAIT = 128

  def start_attached(*options, ruby: Rubies::DEBIAN) = start_ruby(SCRIPT, ruby:).tap { memprof!('attach', _1.pid, *options) }

  def rows_at(profile, mark, script = SCRIPT)
    profile['sites'].select { _1['file'].end_with?(script) && _1['line'] == line_of(script, mark) }
  end

  # An Array that grows has a buffer of its own on the line, and is left out.
  def bytes_at(profile, mark, key = 'peak_bytes') = rows_at(profile, mark).select { _1['class'] == 'String' }.sum { _1[key] }

  # The keeper saves a peak a moment after it has passed.
  def await_peak(target, mark, bytes)
    wait_until("the peak has the #{mark}") { report(target.pid).then { _1 if bytes_at(_1, mark) > bytes * 0.9 } }
  end

  def counts_logged = File.read(Dir.glob("#{state_folder}/*log").first).scan(/counted \d+ KiB/).size

  # Between two polls, where it holds no lock.
  def with_keeper_paused
    keeper = wait_until('the keeper runs') { keepers.first }
    wait_until('the keeper has stopped at rest') do
      Process.kill(:STOP, keeper)
      wait_until('it has stopped') { ProcessState.status(keeper)['State'].start_with?('T') }
      File.read("/proc/#{keeper}/syscall").to_i == RT_SIGTIMEDWAIT || !Process.kill(:CONT, keeper)
    end
    yield
  ensure
    Process.kill(:CONT, keeper) if keeper
  end

  on_rubies('a_short_spike_of_large_buffers', Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_attached(ruby:)
    bytes = Integer(target.ask('buffers'))
    profile = report(target.pid)
    assert_in_epsilon bytes, bytes_at(profile, 'export'), 0.03
    assert_in_epsilon bytes, profile['peak']['bytes'], 0.1
    assert_operator profile['peak']['garbage_bytes'], :<, bytes / 10
    assert_operator bytes_at(profile, 'export', 'retained_bytes'), :<, bytes / 2
    stack = report(target.pid, '--by', 'stack', '--sort', 'peak')['stacks'].first
    assert_in_epsilon bytes, stack['peak_bytes'], 0.03

    target.kill
    assert_in_epsilon bytes, bytes_at(report(target.pid), 'export'), 0.03
  end

  on_rubies('a_short_spike_of_small_objects', Rubies::OLDEST_AND_NEWEST) do |ruby|
    target = start_attached(ruby:)
    bytes = Integer(target.ask('objects 1000000 0.5'))
    profile = await_peak(target, 'rows', bytes)
    assert_in_delta bytes, bytes_at(profile, 'rows'), bytes * 0.1
    assert_operator profile['peak']['rss_bytes'], :>, bytes
    assert_operator profile['timeline'].map { _1['rss_bytes'] }.max, :>, bytes
    stacks = report(target.pid, '--by', 'stack', '--sort', 'peak')['stacks']
    assert_in_epsilon bytes, stacks.first['peak_bytes'], 0.2

    target.kill
    assert_in_delta bytes, bytes_at(report(target.pid), 'rows'), bytes * 0.1
    wait_until('the keeper has ended') { keepers.empty? }
    assert_empty Dir.glob("#{state_folder}/*.{rss,peak,oom}")
  end

  def test_a_reset_forgets_the_peak_and_the_next_one_needs_no_new_memory
    target = start_attached
    await_peak(target, 'rows', Integer(target.ask('objects 1000000 1')))
    memprof!('reset', target.pid)
    assert_operator report(target.pid).dig('peak', 'bytes') || 0, :<, 10 * MIB

    bytes = Integer(target.ask('objects 500000 1'))
    assert_in_delta bytes, bytes_at(await_peak(target, 'rows', bytes), 'rows'), bytes * 0.1
  end

  def test_a_spike_that_is_complete_before_the_keeper_notices_a_reset
    target = start_attached('--verbose')
    target.ask('objects 500000 0')
    counts = with_keeper_paused do
      memprof!('reset', target.pid)
      target.ask('hold 500000')
      counts_logged
    end
    wait_until('the keeper has counted') { counts_logged > counts }
    bytes = Integer(target.ask('release'))
    assert_in_delta bytes, bytes_at(await_peak(target, 'rows', bytes), 'rows'), bytes * 0.1
  end

  def test_later_garbage_of_a_line_does_not_make_its_spike_garbage
    target = start_attached
    bytes = Integer(target.ask('spike_then_garbage'))
    peak = report(target.pid)['peak']
    assert_in_epsilon bytes, peak['bytes'], 0.1
    assert_operator peak['garbage_bytes'], :<, bytes / 10
  end

  def test_the_peak_says_how_much_was_garbage
    target = start_attached
    bytes = Integer(target.ask('garbage'))
    peak = report(target.pid)['peak']
    assert_includes (bytes * 0.9)..peak['bytes'], peak['garbage_bytes']

    bytes = Integer(target.ask('balloon'))
    profile = report(target.pid, '--gc', '--sort', 'peak')
    assert_in_epsilon bytes, bytes_at(profile, 'export'), 0.03
    assert_operator profile['peak']['garbage_bytes'], :>, bytes * 0.8
  end

  def test_what_an_older_string_has_gained_is_retained_by_the_line_that_appended
    target = start_attached
    bytes = Integer(target.ask('append'))
    [[], ['--gc']].each do |options|
      assert_in_epsilon bytes, rows_at(report(target.pid, *options), 'append').sum { _1['survivor_bytes'] }, 0.03
    end
  end

  def test_the_timeline_has_a_small_site_that_grows_beside_large_ones_that_do_not
    script = 'retention/warm_up_beside_leak.rb'
    target = start_ruby(script)
    memprof!('attach', target.pid)
    assert_equal 'warm', target.ask
    wait_until('the timeline has the leak') do
      report(target.pid)['timeline'].count do |point|
        point['sites']&.any? { _1['file'].end_with?(script) && _1['line'] == line_of(script, 'leak') }
      end >= 2 || !sleep(0.2)
    end
  end
end
