require_relative '../support/packaging'
require_relative '../support/terminal_test_case'

# The installed man page, and the completions in real shells.
class ManualTest < TerminalTestCase
  include Packaging

  def commands = memprof!('--help').out.scan(/^  (\w+) /).flatten

  def test_the_man_page_has_every_command_and_option
    install
    page, warnings, status = Open3.capture3({ 'MANWIDTH' => '200', 'LC_ALL' => 'C' }, 'man', '--warnings=w', '-l',
                                            "#{prefix}/share/man/man1/memprof.1")
    assert_equal ['', true], [warnings, status.success?]
    sections = page.split(/^ {3}(?=\w+$)/).to_h { _1.split("\n", 2) }
    commands.each do |command|
      help = memprof!(command, '--help').out
      assert_empty help.sub('Usage:', '').delete('`').split - sections.fetch(command).split, command
    end
  end

  def test_bash
    open_shell('bash', '--norc', '--noprofile', setup: "source '#{prefix}/share/bash-completion/completions/memprof'")
    assert_completions
  end

  def test_bash_with_its_completion_package
    open_shell('bash', '--norc', '--noprofile',
               setup: "XDG_DATA_DIRS='#{prefix}/share'; source /usr/share/bash-completion/bash_completion")
    assert_completions
  end

  def test_zsh
    open_shell('zsh', '-f', setup: "fpath+='#{prefix}/share/zsh/site-functions'; autoload compinit; compinit -uD")
    assert_completions
  end

  private

  def open_shell(*shell, setup:)
    install
    open_terminal(*shell, env: { 'PATH' => "#{prefix}/bin:/usr/bin:/bin", 'HOME' => folder }, columns: 200)
    press '-l', "#{setup}; PS1='ready> '; clear\n"
    await_screen(/\Aready>$/)
  end

  def assert_completes(typed, completed)
    press 'C-u', 'C-l'
    await_screen(/\Aready>$/)
    press '-l', "memprof #{typed}\t"
    await_screen(/\Aready> memprof #{Regexp.escape(completed)}[ =,]?$/)
  end

  def assert_completions
    FileUtils.touch("#{folder}/yesterday.memprof")
    { 'rep' => 'report', 'help det' => 'help detach', 'attach 1 --sam' => 'attach 1 --sample',
      'report --format spe' => 'report --format speedscope', 'report --by=ge' => 'report --by=gem',
      'top 1 --sort gro' => 'top 1 --sort growth', 'attach 1 --stacks of' => 'attach 1 --stacks off',
      'attach 1 --trace fd,g' => 'attach 1 --trace fd,gc',
      'report yest' => 'report yesterday.memprof', 'detach 1 -o yest' => 'detach 1 -o yesterday.memprof',
      'run --sample 9 -- dpkg-spl' => 'run --sample 9 -- dpkg-split' }.each { assert_completes(*_1) }

    pid = start_idle.pid.to_s
    press 'C-u', 'C-l'
    await_screen(/\Aready>$/)
    press '-l', "memprof attach #{pid.chop}\t\t\t"
    await_screen(/\b#{pid}\b/)
  end
end
