require_relative '../support/fault_test_case'

# What `allow` does to its command. tests/guest/hosts.rb has its effect, which needs Yama.
class AllowTest < FaultTestCase
  ORDINARY = TestUser::ALL.last(1)
  # Root would use this folder, and another user would find root's file there.
  WITHOUT_SYSTEM_FOLDER = (Process.euid.zero? ? ['unshare', '--mount', 'sh', '-c', 'mount -t tmpfs -o mode=755 none /var/cache && exec "$@"', 'sh'] : []).freeze
  SHOW_PRELOAD = ['printenv', 'LD_PRELOAD'].freeze

  def allow(*command, through: [], **options) = memprof('allow', '--', *command, through: [*WITHOUT_SYSTEM_FOLDER, *through], **options)

  [Rubies::DEBIAN, *Rubies::OTHER_BUILDS.select { _1.name == 'musl' }].each do |ruby|
    define_method("test_each_fork_consents_after_a_chain_of_execs_on_#{ruby.name}") do
      code = 'puts $$; Process.wait(fork { puts $$; $stdout.flush; Process.daemon(true, true); puts $$ })'
      log = File.join(folder, 'calls')
      result = allow('sh', '-c', 'exec env "$@"', 'sh', *ruby.command, '--disable-gems', '-e', code,
                     through: ['env', 'ASAN_OPTIONS=detect_leaks=0', 'strace', '-f', '-e', 'trace=prctl', '-o', log])
      pids = result.out.split.uniq
      assert_equal [3, ''], [pids.size, result.err]
      assert_empty pids - File.read(log).scan(/^(\d+) +prctl\(PR_SET_PTRACER, PR_SET_PTRACER_ANY/).flatten
    end
  end

  as_each_user(:the_command_differs_only_by_its_preload, ORDINARY) do
    state = 'grep -E "^(Sig[BIC]|Umask|Threads)" /proc/self/status; cat /proc/self/limits /proc/self/oom_score_adj; ls /proc/self/fd'
    command = ['sh', '-c', "#{state}; exit 7"]
    ignoring = ['env', '--ignore-signal=XFSZ,CHLD,HUP', '--block-signal=USR1']
    plain = Open3.capture2(*ignoring, *user.prefix, *command, chdir: folder).first
    result = allow(*command, through: ignoring)
    assert_equal [plain, '', 7], [result.out, result.err, result.status.exitstatus]
    assert_equal [127, 126], ['./no-such-program', folder].map { allow(_1).status.exitstatus }
  end

  as_each_user(:other_preloads_stay_first_and_it_is_added_once, ORDINARY) do
    result = allow(user.reach(MEMPROF), 'allow', '--', *SHOW_PRELOAD,
                   env: { 'LD_PRELOAD' => 'libm.so.6', 'ASAN_OPTIONS' => 'verify_asan_link_order=0' })
    assert_match(%r{\Alibm.so.6:[^:]+/allow.so\n\z}, result.out)
  end

  as_root(:the_program_may_change_its_user_or_be_set_user_id, because: 'it changes its user') do
    FileUtils.install('/usr/bin/id', program = File.join(folder, 'id'), mode: 0o4755)
    File.chmod(0o755, folder)
    result = allow(*TestUser::NOBODY.prefix, 'sh', '-c', "grep -c allow.so /proc/self/maps >/dev/null && #{program} -un", umask: 0o077)
    assert_equal ["root\n", ''], [result.out, result.err]
  end

  as_root(:a_read_only_folder_will_do_if_it_has_the_file, because: 'it mounts') do
    script = '"$@" true && mount -o remount,ro /var/cache && exec "$@" printenv LD_PRELOAD'
    out, err, = Open3.capture3(memprof_env, *WITHOUT_SYSTEM_FOLDER, 'sh', '-c', script, 'sh', MEMPROF, 'allow', '--')
    assert_equal ["/var/cache/memprof/allow.so\n", ''], [out, err]
  end

  as_root(:the_command_runs_without_a_usable_folder, because: 'it mounts') do
    Dir.mkdir(foreign = File.join(folder, 'foreign'))
    TestUser::NOBODY.give(foreign)
    noexec = ['sh', '-c', 'mount -o remount,noexec /var/cache && exec "$@"', 'sh']
    { '/var/cache/state' => /noexec/, "#{folder}/a b" => /has a blank/, "#{foreign}/state" => /another user/ }.each do |home, cause|
      result = allow('sh', '-c', 'echo "[$LD_PRELOAD]"', through: noexec, env: { 'MEMPROF_HOME' => home })
      assert_equal ["[]\n", 0], [result.out, result.status.exitstatus]
      assert_match(/warning: only the command itself .*#{cause}.*MEMPROF_HOME/, result.err)
    end
  end
end
