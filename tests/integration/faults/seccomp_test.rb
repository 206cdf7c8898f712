require_relative '../support/confined_test_case'

# A filter can kill a process for a call that memprof has it make, so memprof has to know first.
class SeccompTest < ConfinedTestCase
  NEEDED_CALLS = %w[mmap mprotect madvise memfd_create close rt_sigprocmask].freeze
  READS_FILTERS = 'only root can read a filter'.freeze
  HARMLESS = 'kill:reboot'.freeze
  DOCKER_CAPABILITIES = %w[chown dac_override fowner fsetid kill setgid setuid setpcap
                           net_bind_service net_raw sys_chroot mknod audit_write setfcap].freeze

  def self.launcher
    @launcher ||= Dir.mktmpdir('memprof-confine-').then do |place|
      Minitest.after_run { FileUtils.rm_rf(place) }
      File.chmod(0o755, place)
      system('cc', '-o', "#{place}/confine", "#{TARGETS}/confine.c", '-lseccomp', exception: true)
      "#{place}/confine"
    end
  end

  def under(rule) = [self.class.launcher, rule]

  def add_filter(target, rule)
    path = File.join(folder, 'filter')
    system(*under(rule), out: [path, 'w', 0o644], exception: true)
    assert_equal '0', target.ask("filter #{path}")
    target
  end

  def start_filtered(rule) = add_filter(start_ruby(SCRIPT), rule)

  def times_stopped(pid) = ProcessState.settled(pid) && ProcessState.status(pid)['voluntary_ctxt_switches']

  %w[kill trap errno].product(NEEDED_CALLS).each do |action, call|
    as_root("#{action}_on_#{call}_is_refused", because: READS_FILTERS) do
      target = start_filtered("#{action}:#{call}")
      assert_refused target, /seccomp filter .* does not allow #{call},/
      assert_exits_well target
    end
  end

  as_root(:kill_on_clock_gettime_refuses_native, because: READS_FILTERS) do
    assert_refused start_filtered('kill:clock_gettime'), /does not allow clock_gettime,/, '--native'
  end

  { 'readlink' => 'fd', 'getpeername' => 'redis', 'getsockname' => 'requests', 'clock_gettime' => 'sqlite' }.each do |call, tracer|
    as_root("kill_on_#{call}_refuses_the_#{tracer}_tracer", because: READS_FILTERS) do
      target = start_filtered("kill:#{call}")
      assert_refused target, /does not allow #{call},/, '--trace', tracer
    end
  end

  as_root(:the_resources_tracer_does_without_getrusage, because: READS_FILTERS) do
    target = start_filtered('kill:getrusage')
    assert_works(target)
    assert_match(/might not allow getrusage/, report(target.pid)['tracers']['resources']['notes'].first)
    assert_exits_well target
  end

  %w[clone wait4 nanosleep kill].each do |call|
    as_root("a_snapshot_without_#{call}_is_refused", because: READS_FILTERS) do
      target = start_filtered("kill:#{call}")
      assert_keeps_state(target.pid) { assert_match(/does not allow #{call},/, memprof('why', target.pid, 'Widget').err) }
      assert_exits_well target
    end
  end

  as_root(:systemds_memory_deny_write_execute_is_no_obstacle, because: READS_FILTERS) do
    target = start_filtered('write-execute')
    assert_works(target) { assert_match(/Widget: [1-9]\d+ live/, memprof!('why', target.pid, 'Widget').out) }
  end

  as_root(:a_ban_on_executable_memory_is_named, because: READS_FILTERS) do
    target = start_filtered('anonymous-code')
    assert_refused target, /does not allow mmap, which memprof needs to get executable memory/
    assert_match(/a policy forbids the executable memory/, memprof('attach', target.pid, '--ignore-seccomp').err)
    assert_exits_well target
  end

  as_each_user(:memprofs_own_ban_on_ptrace_is_named) do
    assert_refused start_ruby(SCRIPT), /memprof's own seccomp filter/, through: under('errno:ptrace')
  end

  as_root(:every_filter_of_several_counts, because: READS_FILTERS) do
    target = start_filtered(HARMLESS)
    ['kill:memfd_create', HARMLESS].each { add_filter(target, _1) }
    assert_refused target, /does not allow memfd_create/
  end

  [HARMLESS, 'log:memfd_create', 'container'].each do |rule|
    as_root("#{rule.tr(':', '_')}_is_read_and_works", because: READS_FILTERS) do
      target = start_filtered(rule)
      assert_keeps_state(target.pid) { assert_works(target) }
      assert_exits_well target
    end
  end

  as_each_user(:a_filter_added_after_attach_is_not_set_off) do
    target = start_ruby(SCRIPT)
    image = read_only_image(target.pid)
    assert_keeps_state(target.pid) do
      memprof!('attach', target.pid)
      target.ask('work 5000')
      add_filter(target, 'kill:mmap')
      assert_match(/memory stays/, memprof!('detach', target.pid).err)
    end
    assert_counts report(target.pid)
    assert_equal image, read_only_image(target.pid)
    assert_exits_well target
  end

  def unable_to_read = user.root? ? { through: %w[setpriv --bounding-set=-sys_admin] } : {}

  as_each_user(:an_unreadable_filter_is_refused_without_a_stop) do
    target = start(ruby_command(SCRIPT), **unable_to_read)
    add_filter(target, 'kill:restart_syscall')
    ProcessState.settled(target.pid)
    before = times_stopped(target.pid)
    assert_match(/--ignore-seccomp/, memprof('attach', target.pid, **unable_to_read).err)
    assert_equal before, times_stopped(target.pid)
    assert_refused target, /--ignore-seccomp/, **unable_to_read
    assert_exits_well target
  end

  as_each_user(:the_override_attaches_and_frees_the_tables) do
    target = start_filtered(HARMLESS)
    assert_keeps_state(target.pid) { assert_works(target, attach: ['--ignore-seccomp'], **unable_to_read) }
    refute_includes File.read("/proc/#{target.pid}/maps"), 'memfd:memprof'
    assert_exits_well target
  end

  %w[mmap mprotect madvise memfd_create].each do |call|
    as_each_user("the_override_survives_an_error_from_#{call}") do
      target = start_filtered("errno:#{call}")
      image = read_only_image(target.pid)
      assert_keeps_state(target.pid) do
        result = memprof('attach', target.pid, '--ignore-seccomp')
        assert_equal 1, result.status.exitstatus
        assert_match(/#{call} failed .* not permitted/, result.err)
      end
      assert_equal image, read_only_image(target.pid)
      assert_equal '1', target.ask('work 10')
      assert_exits_well target
    end
  end

  %w[kill trap errno].each do |action|
    as_each_user("a_shared_filter_with_#{action}_is_tried_and_refused") do
      rule = "#{action}:memfd_create"
      target = start([*under(rule), *ruby_command(SCRIPT)])
      assert_refused target, /does not allow memfd_create/, through: under(rule)
      assert_exits_well target
    end
  end

  # Two services can each have one filter, and not the same one.
  as_each_user(:another_sandbox_is_not_taken_for_memprofs_own) do
    need_namespaces
    target = start([*OWN_USERS_AND_MOUNTS, *under('kill:memfd_create'), *ruby_command(SCRIPT)])
    assert_refused target, /--ignore-seccomp/, through: under(HARMLESS)
    assert_exits_well target
  end

  def as_in_docker(*added)
    capabilities = (DOCKER_CAPABILITIES + added).map { "+#{_1}" }.join(',')
    ['setpriv', "--bounding-set=-all,#{capabilities}", *under('container')]
  end

  as_root(:the_usual_container, because: 'it drops capabilities') do
    target = start([*as_in_docker('sys_ptrace'), *ruby_command(SCRIPT)])
    assert_keeps_state(target.pid) { assert_works(target, through: as_in_docker('sys_ptrace')) }
    refute_includes File.read("/proc/#{target.pid}/maps"), 'memfd:memprof'
    assert_exits_well target
  end

  as_each_user(:an_ordinary_user_under_the_usual_filter, [TestUser::ALL.last]) do
    target = start([*under('container'), *ruby_command(SCRIPT)])
    assert_keeps_state(target.pid) do
      assert_works(target, through: under('container'))
      assert_match(/Widget: [1-9]\d+ live/, memprof!('why', target.pid, 'Widget', through: under('container')).out)
    end
    assert_exits_well target
  end

  { root: [], nobody: TestUser::NOBODY&.prefix }.each do |owner, prefix|
    as_root("docker_exec_into_a_container_of_#{owner}", because: 'it creates and joins namespaces') do
      script = File.expand_path(SCRIPT, TestUser::NOBODY.reach(TARGETS))
      define_singleton_method(:target_path) { |_| script }
      target = start(['unshare', '--mount-proc', '--pid', '--fork', *as_in_docker('sys_ptrace')[0, 2], *prefix,
                      *under('container'), *ruby_command(SCRIPT)])
      pid = only_child(target.pid)
      exec = ['nsenter', "--target=#{pid}", '--mount', '--pid', *as_in_docker('sys_ptrace')]
      before = ProcessState.settled(pid)
      assert_works(target, pid: pid, known_as: 1, through: exec) { assert_equal before, ProcessState.settled(pid) }
      assert_equal before, ProcessState.settled(pid)
      assert_exits_well target
    end
  end
end
