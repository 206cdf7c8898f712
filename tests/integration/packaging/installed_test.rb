require_relative '../support/packaging'

# `cmake --install`.
class InstalledTest < IntegrationTestCase
  include Packaging

  def program = File.join(prefix, 'bin/memprof')

  def test_the_files
    install
    docs = files_under("#{ROOT}/docs").map { "docs/#{_1}" }
    assert_equal ['bin/memprof', 'share/bash-completion/completions/memprof', 'share/man/man1/memprof.1',
                  'share/zsh/site-functions/_memprof', *['LICENSE', 'README.md', *docs].map { "share/doc/memprof/#{_1}" }].sort,
                 files_under(prefix).sort
  end

  on_rubies 'it_works_without_the_checkout', Rubies::OLDEST_AND_NEWEST do |ruby|
    install
    assert_attaches_reports_and_detaches(program: program, ruby: ruby)
  end

  on_rubies 'it_reads_dwarf', Rubies::ALL.select { _1.name == 'static' } do |ruby|
    install
    assert_equal 'dwarf', assert_attaches_reports_and_detaches(program: program, ruby: ruby)['recording']['layout']
  end

  def test_the_built_program_is_enough_by_itself
    FileUtils.cp(MEMPROF, folder)
    assert_attaches_reports_and_detaches(program: File.join(folder, 'memprof'))
  end
end
