require_relative '../support/fault_test_case'
require_relative '../support/cgroup'

# A recording, its keeper and its reports share a real control group with a target near its limit.
class MemoryLimitRecordingTest < FaultTestCase
  include Cgroup::Testing

  SCRIPT = 'endless_code.rb'.freeze
  MIB = Cgroup::MIB
  # The long form goes on for long after the tables are full.
  ROUNDS_WHEN_FULL = ENV.key?('MEMPROF_EVERY_STEP') ? 100 : 4

  def start_in(group, **options) = start_ruby(SCRIPT, 20, through: group.prefix(**options)).tap { _1.ask('views 5000') }

  def inside(group, *arguments) = memprof!(*arguments, through: group.prefix)

  def fill(target)
    wait_until('the tables are full') do
      target.ask('views 5000') && report(target.pid, '--top', '1')['recording']['dropped'].positive?
    end
    ROUNDS_WHEN_FULL.times { target.ask('views 5000') }
  end

  def assert_full_for_want_of_room(group, target)
    assert_match(/tables were full.*memory limit.*raise that limit/m, inside(group, 'report', target.pid).err)
    assert_equal 1, keepers.size
    inside(group, 'detach', target.pid)
    assert_equal ['done', 0], [target.ask('views 10'), group.oom_kills]
  end

  def test_the_tables_fit_the_room_under_a_parents_limit
    parent = cgroup
    group = cgroup(parent:)
    target = start_in(group, oom_score_adj: 1000)
    parent.leave(28 * MIB)
    inside(group, 'attach', target.pid)
    fill(target)
    assert_full_for_want_of_room group, target
  end

  def test_the_tables_stop_growing_when_the_room_shrinks
    group = cgroup
    target = start_in(group)
    group.leave(128 * MIB)
    inside(group, 'attach', target.pid)
    target.ask('ballast 100')
    fill(target)
    assert_full_for_want_of_room group, target
  end

  def test_sites_are_recorded_again_when_the_room_returns
    group = cgroup
    target = start_in(group)
    group.leave(20 * MIB)
    inside(group, 'attach', target.pid)
    fill(target)
    target.ask('widgets 10')
    group.limit = nil
    assert wait_until('the site has a row') { target.ask('widgets 10') && site(report(target.pid), SCRIPT, :widget, 'Widget') }
  end

  def test_an_attach_with_no_room_is_refused
    group = cgroup
    target = start_in(group)
    group.leave(8 * MIB)
    result = assert_keeps_state(target.pid) { memprof('attach', target.pid) }
    assert_equal 1, result.status.exitstatus
    assert_match(/only \d+ MiB is free for process \d+ under .*limit.*raise the limit/m, result.err)
    assert_equal ['done', 0], [target.ask('views 10'), group.oom_kills]
  end
end
