require_relative '../support/packaging'
require_relative '../support/process_state'
require_relative '../support/terminal_test_case'

# The set-ups of docs/permissions.md in which memprof is in another container than the process.
class ContainersTest < TerminalTestCase
  include Packaging

  NOBODY = %w[setpriv --reuid=65534 --regid=65534 --clear-groups].freeze

  def setup
    super
    skip 'needs the right to mount' unless may_mount?
    system('cc', '-o', "#{folder}/confine", "#{TARGETS}/confine.c", '-lseccomp', exception: true)
    FileUtils.cp("#{TARGETS}/#{SCRIPT}", folder)
    FileUtils.chmod_R('a+rX', folder)
  end

  def usual_filter = ["#{folder}/confine", 'container']

  # The process is pid 1 in it, and not root.
  def start_container(*filter)
    target = start(['unshare', '--mount-proc', '--pid', '--fork', *NOBODY, *filter, *Rubies::DEBIAN.command,
                    '--disable-gems', SCRIPT], chdir: folder)
    @pid = Integer(File.read("/proc/#{target.pid}/task/#{target.pid}/children"))
    target
  end

  # As `kubectl debug --target` makes one: the same pids, and mounts of its own.
  def beside(*filter, capabilities: '+sys_ptrace,+dac_override')
    ['nsenter', "--target=#{@pid}", '--pid', 'unshare', '--mount-proc', 'setpriv', "--bounding-set=-all,#{capabilities}", *filter]
  end

  def assert_records(target, pid, *options, through: [])
    before = ProcessState.settled(@pid)
    memprof!('attach', pid, *options, through: through)
    assert_equal 'done', target.ask(1000)
    memprof!('detach', pid, through: through)
    assert_equal 1000, report(pid, through: through)['sites'].find { _1['class'] == 'Widget' }['allocated']
    assert_equal before, ProcessState.settled(@pid)
  end

  def test_from_the_host
    target = start_container(*usual_filter)
    assert_includes json('list')['processes'].map { _1['pid'] }, @pid
    assert_records target, @pid
  end

  def test_from_an_ephemeral_container
    assert_records start_container, 1, through: beside
  end

  def test_a_pod_with_a_seccomp_profile_needs_the_override
    target = start_container(*usual_filter)
    assert_fails '--ignore-seccomp', 'attach', 1, through: beside(*usual_filter)
    assert_records target, 1, '--ignore-seccomp', through: beside(*usual_filter)
  end

  def test_with_all_other_capabilities_dropped
    start_container
    assert_fails 'CAP_DAC_OVERRIDE', 'attach', 1, through: beside(capabilities: '+sys_ptrace')
  end

  # Ruby reaps no child that it does not know of.
  def test_top_from_a_shell_leaves_process_1_no_child
    start_container
    before = ProcessState.settled(@pid)
    open_terminal(*beside, 'sh', '-c', '"$0" top 1; exit', MEMPROF)
    await_screen('q quit')
    press 'q'
    assert_ends 'Detached'
    assert_equal before, ProcessState.settled(@pid)
  end
end
