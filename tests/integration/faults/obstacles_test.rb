require_relative '../support/cgroup'
require_relative '../support/confined_test_case'

# Set-ups of a host that attach either copes with or refuses by name. `inspect` must agree each time.
class ObstaclesTest < ConfinedTestCase
  SET_DUMPABLE = 4
  SET_MDWE = 65
  LOADERS = { 'musl' => '/lib/ld-musl-x86_64.so.1' }.tap { _1.default = '/lib64/ld-linux-x86-64.so.2' }.freeze
  WITHOUT_PTRACE = %w[setpriv --bounding-set=-sys_ptrace].freeze

  def start_confined(**options) = start_ruby(SCRIPT, env: { 'RUBYOPT' => '--disable-gems' }, **options)

  def assert_snapshot(target) = assert_match(/Widget: [1-9]\d+ live/, memprof!('why', target.pid, 'Widget').out)

  # Yields while the process is frozen in a new group beneath this one's.
  def frozen(pid)
    Dir.mkdir(group = File.join(Cgroup.own_folder('freezer'), "memprof-test-#{Process.pid}"))
    file, on, off = File.exist?("#{group}/cgroup.freeze") ? %w[cgroup.freeze 1 0] : %w[freezer.state FROZEN THAWED]
    File.write("#{group}/cgroup.procs", pid)
    File.write("#{group}/#{file}", on)
    yield group
  rescue Cgroup::Unavailable, Errno::EROFS => e
    skip "needs a control group: #{e.message}"
  ensure
    if file
      File.write("#{group}/#{file}", off)
      File.write("#{File.dirname(group)}/cgroup.procs", pid)
      Dir.rmdir(group)
    end
  end

  as_root(:a_frozen_group, because: 'it makes a control group') do
    target = start_confined
    image = read_only_image(target.pid)
    frozen(target.pid) do |group|
      cause = /is frozen with its control group, #{group};/
      assert_inspect_refuses target.pid, cause
      %w[attach heap].each { assert_match cause, memprof(_1, target.pid).err }
      assert_equal '0', ProcessState.status(target.pid)['TracerPid']
    end
    assert_works(target) { frozen(target.pid) { assert report(target.pid) } }
    memprof!('attach', target.pid)
    frozen(target.pid) { assert_match(/is frozen/, memprof('detach', target.pid).err) }
    memprof!('detach', target.pid)
    assert_equal image, read_only_image(target.pid)
  end

  as_each_user(:a_process_that_is_not_dumpable) do
    through = user.root? ? WITHOUT_PTRACE : []
    target = start_confined(through:)
    target.ask("prctl #{SET_DUMPABLE},0")
    %w[inspect attach].each { assert_match(/it is not dumpable.*CAP_SYS_PTRACE/, memprof(_1, target.pid, through:).err) }
    assert_works target if user.root?
  end

  if Gem::Version.new(Etc.uname[:release][/[\d.]+\d/]) >= Gem::Version.new('6.3')
    as_each_user(:memory_deny_write_execute_is_no_obstacle, TestUser::ALL.last(1)) do
      target = start_confined
      assert_equal '0', target.ask("prctl #{SET_MDWE},1")
      assert_works(target) { assert_snapshot target }
    end
  end

  Rubies::ALL.select { %w[debian static].include?(_1.name) }.concat(Rubies::OTHER_BUILDS.select { _1.name == 'musl' }).each do |ruby|
    define_method("test_started_through_the_loader_on_#{ruby.name}") do
      command = [LOADERS[ruby.name], File.realpath(ruby.command.first), '--disable-gems', target_path(SCRIPT)]
      target = start(command)
      assert_includes json('list')['processes'].map { _1['pid'] }, target.pid
      assert_equal ruby.name == 'static' ? 'static' : 'shared', json('inspect', target.pid)['vm']['linking']
      assert_works(target) { assert_snapshot target }
      memprof!('run', '-o', 'run.memprof', '--', *command, stdin_data: "work 5000\n")
      assert_equal 5000, site(report('run.memprof'), SCRIPT, :widget, 'Widget')['allocated']
    end
  end

  def test_a_breakpoint_in_an_allocator
    target = start_confined
    hook = json('inspect', target.pid)['hooks'].find { _1['purpose'] == 'fork' && _1['kind'] == 'entry' }
    File.open("/proc/#{target.pid}/mem", 'r+b') { _1.pwrite("\xcc" * 5, hook['address'].hex) }
    assert_refused target, /is not as in its file/
  end

  def test_a_state_folder_that_cannot_be_made
    assert_refused start_confined, /set MEMPROF_HOME/, env: { 'MEMPROF_HOME' => "#{target_path(SCRIPT)}/state" }
  end
end
