require_relative '../support/on_request'

class StateFolderTest < IntegrationTestCase
  include OnRequest

  def test_memprof_home_comes_first = check('own/deep', 'MEMPROF_HOME' => "#{folder}/own/deep")
  def test_a_relative_memprof_home = check('own', 'MEMPROF_HOME' => 'own')
  def test_then_xdg_state_home = check('xdg/memprof', 'MEMPROF_HOME' => '')
  def test_then_home = check('home/.local/state/memprof', 'XDG_STATE_HOME' => nil)
  def test_a_relative_xdg_state_home_is_ignored = check('home/.local/state/memprof', 'XDG_STATE_HOME' => 'xdg')

  def test_a_recording_outlives_its_state_folder
    target = start_recorded
    FileUtils.mv(state_folder, "#{folder}/moved")
    assert_equal 1000, widgets(report(target.pid))
    memprof!('detach', target.pid)
    assert_equal 1000, widgets(report(target.pid))
  end

  def test_damaged_records_are_passed_over
    target = start_recorded
    memprof!('detach', target.pid)
    File.binwrite("#{state_folder}/0000000000000001.recording", Random.new(1).bytes(500))
    File.write("#{state_folder}/0000000000000002.recording", "[recording]\nid=2\n")
    File.mkfifo("#{state_folder}/0000000000000003.recording")
    assert_equal 1000, widgets(report)
  end

  private

  # Under a umask that would otherwise let everyone in.
  def check(expected, variables)
    env = { 'MEMPROF_HOME' => nil, 'XDG_STATE_HOME' => "#{folder}/xdg", 'HOME' => "#{folder}/home", **variables }
    options = { env: env, chdir: folder, umask: 0 }
    target = start_recorded(**options)
    assert_equal File.join(folder, expected), File.dirname(memprof!('detach', target.pid, **options).err[/saved in (.*)/, 1])
    assert_equal 1000, widgets(report(**options))

    wait_until('the keeper has ended') { keepers.empty? }
    created = Dir.glob("#{folder}/**/*", File::FNM_DOTMATCH).map { File.stat(_1) }
    assert_equal [['directory', 0o700], ['file', 0o600]], created.map { [_1.ftype, _1.mode & 0o777] }.uniq.sort
  end
end
