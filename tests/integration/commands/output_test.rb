require_relative '../support/fault_test_case'

# Where -o writes, and what becomes of the file that was there.
class OutputTest < FaultTestCase
  SAMPLE = File.join(ROOT, 'tests/samples/v1.memprof')
  STRANGER = 4321

  def write_to(path, **options) = memprof('report', user.reach(SAMPLE), '--format', 'json', '-o', path, **options)

  def expected = @expected ||= write_to('-').out

  def assert_writes(path, file = path, **options)
    result = write_to(path, **options)
    assert_predicate result.status, :success?, result.err
    assert_equal expected, File.read(File.expand_path(file, folder))
  end

  def plant(link, to) = File.symlink(to, "#{folder}/#{link}").then { File.lchown(STRANGER, STRANGER, "#{folder}/#{link}") }

  as_root(:a_planted_link_is_not_followed, because: 'it makes files of another user') do
    Dir.mkdir("#{folder}/etc")
    File.write("#{folder}/etc/secret", 'secret')
    { 'file' => 'etc/secret', 'new' => 'etc/new', 'folder' => 'etc', 'device' => '/dev/null',
      'descriptor' => '/dev/stdout' }.each { plant(_1, _2) }
    File.symlink('file', "#{folder}/mine")
    results = %w[file new folder/secret device descriptor mine].map { write_to(_1) }
    results << memprof('merge', SAMPLE, '-o', 'folder/secret')
    results.each { assert_match(/symbolic link of user #{STRANGER}.*give the real path/, _1.err) }
    File.link("#{folder}/etc/secret", "#{folder}/hard")
    assert_writes 'hard'
    assert_equal [['secret'], 'secret'], [Dir.children("#{folder}/etc"), File.read("#{folder}/etc/secret")]
  end

  as_root(:a_users_link_to_their_own_folder_is_followed, because: 'it makes files of another user') do
    Dir.mkdir("#{folder}/release")
    File.write("#{folder}/release/out", '', perm: 0o640)
    FileUtils.chown_R(STRANGER, STRANGER, "#{folder}/release")
    plant('current', 'release')
    assert_writes 'current/out', 'release/out'
    assert_equal [STRANGER, 0o100640], File.stat("#{folder}/release/out").then { [_1.uid, _1.mode] }
  end

  def test_ones_own_link_is_followed_and_stays
    File.symlink('real', "#{folder}/link")
    2.times { assert_writes 'link', 'real' }
    assert_equal [true, 0o100600], [File.symlink?("#{folder}/link"), File.stat("#{folder}/real").mode]
    File.symlink('loop', "#{folder}/loop")
    assert_match(/Too many levels/, write_to('loop').err)
  end

  [nil, 'no-tmpfile'].each do |fault|
    define_method("test_a_failed_report_loses_no_file_#{fault}") do
      File.write("#{folder}/out", 'earlier')
      assert_match(/cannot write out: File too large/, write_to('out', fault:, through: %w[prlimit --fsize=100]).err)
      assert_equal [['out'], 'earlier'], [Dir.children(folder), File.read("#{folder}/out")]
      assert_writes('out', fault:)
      assert_equal ['out'], Dir.children(folder)
    end
  end

  def test_a_killed_dump_leaves_no_file
    target = start_ruby('ballast.rb', 300_000, 0)
    pid = Process.spawn(memprof_env, MEMPROF, 'dump', target.pid.to_s, '-o', 'heap.json', chdir: folder, err: File::NULL)
    wait_until('the dump is being written') do
      Dir.glob("/proc/#{pid}/fd/*").any? { File.readlink(_1).start_with?("#{folder}/") && File.file?(_1) && File.size?(_1) }
    rescue Errno::ENOENT
      false
    end
    Process.kill(:KILL, pid)
    Process.wait(pid)
    assert_empty Dir.children(folder) - ['heap.json']
  end

  def test_streams_and_devices
    assert_equal expected, write_to('/dev/stdout').out
    assert_predicate write_to('/dev/null').status, :success?
    assert_predicate File.stat('/dev/null'), :chardev?
    assert_writes '/dev/stdout', 'redirected', through: ['sh', '-c', 'exec "$@" >redirected', 'sh']
    substituted = memprof('report', SAMPLE, '--format', 'json', through: ['bash', '-c', '"$@" -o >(cat)', 'bash'])
    assert_equal expected, substituted.out
    File.mkfifo("#{folder}/fifo")
    reader = Thread.new { File.read("#{folder}/fifo") }
    write_to('fifo')
    assert_equal expected, Timeout.timeout(Target::TIMEOUT) { reader.value }
  end

  as_each_user(:a_writable_file_in_a_folder_that_is_not) do
    Dir.mkdir("#{folder}/closed")
    File.write("#{folder}/closed/out", 'x' * 100_000)
    user.give("#{folder}/closed/out")
    File.chmod(0o555, "#{folder}/closed")
    assert_writes 'closed/out'
  ensure
    File.chmod(0o755, "#{folder}/closed")
  end

  as_root(:a_file_that_is_a_mount_point, because: 'it mounts a file') do
    FileUtils.touch(%W[#{folder}/real #{folder}/out])
    assert_writes 'out', 'real', through: ['unshare', '--mount', 'sh', '-c', 'mount --bind real out && exec "$@"', 'sh']
    assert_equal %w[out real], Dir.children(folder).sort
  end
end
