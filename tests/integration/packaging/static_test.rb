require_relative '../support/packaging'
require_relative '../support/terminal_test_case'

# memprof-static, in a root that is as empty as a container can be.
class StaticTest < TerminalTestCase
  include Packaging

  ENTER = 'mount --rbind /proc "$1/proc"; mount --bind /dev/null "$1/dev/null"; exec /usr/sbin/chroot "$@"'.freeze

  def self.built = @built ||= yield

  def program
    self.class.built { run_in_build!('cmake', '--build', BUILD, '--target', 'memprof-static') }
    File.join(BUILD, 'memprof-static')
  end

  def root = File.join(folder, 'root')

  # It has no libc, users, locales, terminal descriptions or HOME.
  def in_empty_root
    skip 'needs the right to mount' unless may_mount?
    FileUtils.mkdir_p(["#{root}/proc", "#{root}/dev"])
    FileUtils.touch("#{root}/dev/null")
    FileUtils.cp(program, "#{root}/memprof")
    ['env', '-i', 'PATH=/usr/bin', 'TERM=xterm', "MARK_OF_KEEPERS=#{folder}/", *OWN_MOUNTS, 'sh', '-ec', ENTER, '-', root]
  end

  def test_it_needs_no_loader_and_no_library
    headers = run!('readelf', '--program-headers', '--dynamic', program)
    assert_includes headers, 'LOAD'
    refute_match(/INTERP|NEEDED/, headers)
  end

  def test_it_works_without_the_checkout
    FileUtils.cp(program, folder)
    assert_attaches_reports_and_detaches(program: "#{folder}/memprof-static")
  end

  on_rubies 'it_works_in_an_empty_root', Rubies::OLDEST_AND_NEWEST + Rubies::ALL.select { _1.name == 'static' } do |ruby|
    saved = assert_attaches_reports_and_detaches(program: '/memprof', through: in_empty_root, ruby: ruby)
    assert_equal 'dwarf', saved['recording']['layout'] if ruby.bare
    assert_equal 1, Dir.glob("#{root}/.local/state/memprof/*.memprof").size
  end

  def test_it_prints_no_complaint_in_an_empty_root
    result = memprof!('list', program: '/memprof', through: in_empty_root)
    refute_match(/warning/i, result.err)
  end

  def test_top_in_an_empty_root
    target = start_idle
    open_terminal(*in_empty_root, '/memprof', 'top', target.pid, '--interval', '100ms')
    await_screen('q quit')
    assert_equal 'done', target.ask(1000)
    await_screen(/ 39.1 KiB .* Widget /)
    press 'q'
    assert_ends 'Detached'
  end
end
