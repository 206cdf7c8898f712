require_relative 'cgroup'

# memprof runs in its target's control group, as under `kubectl exec`. The target's oom_score_adj is
# 1000, so the OOM killer would take it. Each command must work or give up, with no kill at all.
# Under cgroup v2 the group also has memory.oom.group.
module SharedGroup
  include Cgroup::Testing

  MIB = Cgroup::MIB
  BALLAST = 'ballast.rb'.freeze
  NO_GEMS = { 'RUBYOPT' => '--disable-gems' }.freeze
  GAVE_UP = /^memprof: (gave up|too little memory).*\d+ MiB.*control group's limit.*[Rr]aise the limit/

  # A test can set @cpus first, for a quota.
  def group = @group ||= cgroup(cpus: @cpus).tap { _1.die_as_one if _1.v2? }

  def start_in_group(script, *arguments, ruby: Rubies::DEBIAN, oom_score_adj: 1000)
    path = File.join(IntegrationTestCase::TARGETS, script)
    start([*group.prefix(oom_score_adj:), *ruby.command, path, *arguments.map(&:to_s)], env: NO_GEMS)
  end

  def inside(*arguments, **options) = memprof(*arguments, through: group.prefix, **options)

  def assert_survives(target, line = '', answer = 'done')
    assert_equal 0, group.oom_kills, 'the kernel killed a process'
    assert_equal answer, target.ask(line)
    assert_equal 0, group.oom_kills, 'the kernel killed a process'
  end
end
