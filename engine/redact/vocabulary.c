/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/redact/vocabulary.h"

/* A short word, or one that other words contain, needs a stricter place than a long one. */
const xp_word_list_t xp_vocabulary[] = {
    /* Passwords. */
    {XP_NAME_SECRET, XP_ANYWHERE,
     "passw,passphrase,passcode,pwd,secret,credential,kennwort,kennwoerter,geheimzahl,"
     "mot de passe,mot passe,contraseña,contrasenya,contrasenia,palavra passe,parola d ordine,"
     "wachtwoord,lösenord,loesenord,passord,adgangskode,kodeord,salasana,jelszó,şifre,lozinka,"
     "zaporka,slaptažod,kata sandi,kata laluan,mật khẩu,парол,κωδικός πρόσβασης,συνθηματικό,"
     "密码,密碼,口令,パスワード,暗証番号,비밀번호,암호,كلمة المرور,كلمة مرور,كلمة السر,رمز عبور,"
     "گذرواژه,סיסמ,รหัสผ่าน,पासवर्ड"},
    {XP_NAME_SECRET, XP_ENDS_WORD,
     "pass,senha,hasło,hasła,heslo,hesla,geslo,parola,parol,parool,contraseñas"},
    {XP_NAME_SECRET, XP_WHOLE_WORD,
     "pw,psw,pswd,pin,pincode,mdp,passe,clave,sandi,mima,kodikos,κωδικός,dsn,mnemonic,seed phrase,"
     "security answer"},

    /* One-time codes. */
    {XP_NAME_SECRET, XP_ANYWHERE,
     "one time code,verification code,verify code,confirmation code,security code,recovery code,"
     "backup code,sms code,access code,reset code,activation code,authcode,two factor,"
     "bestätigungscode,bestaetigungscode,sicherheitscode,einmalcode,code de vérification,"
     "code vérification,code de sécurité,code sms,código de verificación,código verificación,"
     "código de verificação,código verificação,código de seguridad,código seguridad,"
     "código de segurança,código segurança,codice di verifica,codice verifica,verificatiecode,"
     "kod weryfikacyjny,ověřovací kód,doğrulama kodu,kode verifikasi,mã xác,engångskod,"
     "код подтверждения,код підтвердження,验证码,驗證碼,認証コード,確認コード,인증번호,رمز التحقق"},
    {XP_NAME_SECRET, XP_ENDS_WORD, "otp,otpcode"},
    {XP_NAME_SECRET, XP_STARTS_WORD, "2fa,mfa"},
    {XP_NAME_SECRET, XP_WHOLE_PART, "tan"},
    {XP_NAME_CODE, XP_WHOLE_PART, "code,código,codice,kod,kode,код,contact,kontakt,contacto"},

    /* Cards. */
    {XP_NAME_SECRET, XP_ANYWHERE,
     "credit card,card num,cc num,kreditkarte,kartennummer,prüfnummer,carte bancaire,"
     "numéro de carte,numéro carte,cryptogramme,número de tarjeta,número tarjeta,"
     "tarjeta de crédito,número do cartão,número cartão,cartão de crédito,numero carta,"
     "carta di credito,kaartnummer,numer karty,číslo karty,kortnummer,kart numarası,kártyaszám,"
     "nomor kartu,номер карт,卡号,卡號,カード番号,카드번호,رقم البطاقة"},
    {XP_NAME_SECRET, XP_WHOLE_WORD, "cvv,cvc,csc,card no,card code,card exp,card expiry,cc exp"},

    /* What proves who a client is. */
    {XP_NAME_SECRET, XP_ANYWHERE, "authoriz,bearer,cookie,sessid,jwt,logged in"},
    {XP_NAME_TOKEN, XP_ANYWHERE, "token,session,csrf,xsrf,signature,токен,令牌,密钥,トークン"},
    {XP_NAME_TOKEN, XP_ENDS_WORD, "auth,key,nonce,salt,hmac,schlüssel,schluessel"},
    {XP_NAME_TOKEN, XP_WHOLE_WORD, "sess,sid,sig,jeton"},

    /* Accounts, and numbers that a state gives to a person. */
    {XP_NAME_PERSONAL, XP_WHOLE_WORD, "iban,ssn,cpf,pesel,dni,bsn,снилс"},
    {XP_NAME_PERSONAL, XP_ENDS_PART,
     "account number,routing number,sort code,bank account,kontonummer,numéro de compte,"
     "número de cuenta,rekeningnummer,numer konta,card holder,social security,tax id,passport,"
     "codice fiscale,personnummer,паспорт,身份证,身份证号"},

    /* E-mail and telephone. */
    {XP_NAME_PERSONAL, XP_ENDS_PART,
     "email,courriel,correo,correo electrónico,eposta,sähköposti,почта,пошта,邮箱,郵箱,メール,"
     "メールアドレス,이메일,البريد الإلكتروني,phone,telefon,teléfono,telefone,telefoon,telefonu,"
     "telefonszám,telepon,puhelin,puhelinnumero,rufnummer,cellulare,celular,điện thoại,whatsapp,"
     "msisdn,телефон,телефона,τηλέφωνο,电话,电话号码,電話,電話番号,手机,手机号,手機,전화번호,"
     "휴대폰,"
     "هاتف,تلفن,טלפון,โทรศัพท์"},
    {XP_NAME_PERSONAL, XP_LAST_WORD, "mail,tel,tlf,fax,mobile,mobil,móvil,handy,gsm"},

    /* Postal addresses, people's names and birthdays. */
    {XP_NAME_PERSONAL, XP_ENDS_PART,
     "address,adresse,adres,adress,anschrift,straße,strasse,dirección,domicilio,endereço,"
     "indirizzo,straat,ulica,osoite,alamat,địa chỉ,адрес,адреса,улица,διεύθυνση,地址,住所,주소,"
     "postcode,postal code,zip code,postleitzahl,code postal,código postal,kod pocztowy,郵便番号,"
     "first name,last name,surname,family name,given name,vorname,nachname,prénom,nom de famille,"
     "apellido,apellidos,sobrenome,cognome,voornaam,achternaam,nazwisko,příjmení,efternamn,"
     "soyadı,фамилия,прізвище,姓名,氏名,birthday,birth date,date of birth,geburtsdatum,"
     "date de naissance,date naissance,fecha de nacimiento,fecha nacimiento,data de nascimento,"
     "data nascimento,data di nascita,geboortedatum,data urodzenia,дата рождения,生年月日"},
    {XP_NAME_PERSONAL, XP_LAST_WORD, "street,rue,calle,plz,cep,dob"},

    /* What comes before the token in a link that is sent by mail. */
    {XP_NAME_LINK, XP_STARTS_WORD, "reset,verif,confirm,activat,invit,unsubscribe,magic,recover"},
    {XP_NAME_LINK_CODE, XP_WHOLE_PART,
     "reset,verify,verification,activate,activation,invite,invitation,unsubscribe,recovery"},

    /* Values that look random and open nothing. */
    {XP_NAME_PUBLIC, XP_LAST_WORD,
     "request id,trace id,x trace,traceparent,correlation id,unique id,etag,if none match,"
     "content type,document root,user agent,ver,version,release,commit,checksum"},
    {XP_NAME_PLAIN, XP_ANYWHERE, NULL},
};

const char *const xp_filler_words[] = {"number", "nummer", "num",    "no",      "nr",
                                       "line",   "addr",   "repeat", "confirm", "confirmation",
                                       "home",   "work",   NULL};

const char *const xp_switch_words[] = {"no",   "show",   "hide",  "change",  "reset",    "use",
                                       "has",  "save",   "send",  "require", "remember", "generate",
                                       "keep", "enable", "force", NULL};

const char *const xp_harmless_names[] = {
    "access-control-allow-credentials",
    "auth_type",
    "authaction",
    "bypass",
    "cache_key",
    "cachekey",
    "checkemail",
    "http_sec_ch_ua_mobile",
    "ip_address",
    "meta_key",
    "metakeyinput",
    "php_auth_user",
    "reauth",
    "server_signature",
    "session_max_rows",
    "sort_key",
    "sortkey",
    "ssl_session_resumed",
    "testcookie",
    NULL,
};
