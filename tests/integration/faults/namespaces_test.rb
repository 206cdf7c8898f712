require_relative '../support/confined_test_case'

# Targets that belong to someone else, or see another system than memprof does.
class NamespacesTest < ConfinedTestCase
  def start_as_nobody
    command = [*TestUser::NOBODY.prefix, *Rubies::DEBIAN.command, target_path(SCRIPT)]
    start(command, chdir: '/')
  end

  def target_path(script) = File.expand_path(script, (TestUser::NOBODY || user).reach(TARGETS))

  as_root(:another_users_target, because: 'it starts a process as another user') do
    target = start_as_nobody
    assert_keeps_state(target.pid) { assert_works(target) }
    assert_exits_well target
  end

  as_root(:an_ordinary_user_is_refused_roots_target, because: 'it starts processes as two users') do
    target = start_ruby(SCRIPT)
    TestUser::NOBODY.give(folder)
    assert_refused target, /belongs to another user/, through: TestUser::NOBODY.prefix,
                                                      program: TestUser::NOBODY.reach(MEMPROF)
    assert_exits_well target
  end

  def start_in_jail(how, *namespaces)
    need_namespaces
    root = File.join(folder, 'root')
    Dir.mkdir(root)
    start([*OWN_USERS_AND_MOUNTS, *namespaces, 'sh', target_path('jail.sh'), how, root,
           target_path('.'), *ruby_command(SCRIPT)])
  end

  as_each_user(:pid_1_in_a_read_only_root_with_nothing_of_memprof) do
    target = start_in_jail('pivot', '--pid', '--net', '--ipc', '--fork')
    pid = only_child(target.pid)
    assert_equal '1', target.ask('pid')
    refute_path_exists "/proc/#{pid}/root#{user.reach(MEMPROF)}"
    refute_path_exists "/proc/#{pid}/root/proc"
    assert_raises(Errno::EROFS) { File.write("/proc/#{pid}/root/file", '') }
    assert_keeps_state(pid) { assert_works(target, pid: pid) }
    assert_exits_well target
  end

  as_each_user(:chroot) do
    target = start_in_jail('chroot')
    assert_keeps_state(target.pid) { assert_works(target) }
    assert_exits_well target
  end

  as_root(:root_and_a_rootless_container, because: 'it starts a process as another user') do
    @user = TestUser::NOBODY
    user.give(folder)
    target = start_in_jail('pivot', '--pid', '--fork')
    @user = TestUser::PRESENT
    pid = only_child(target.pid)
    assert_keeps_state(pid) { assert_works(target, pid: pid) }
    assert_exits_well target
  end
end
